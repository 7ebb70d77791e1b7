"""Operands: names, literals, constructors and subqueries, with the fields and elements taken from them."""

from abc import abstractmethod
from collections.abc import Callable

from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.calls import CallParser
from dataform_catalog.sql.tokens import MAX_DEPTH, NOT_NAMES, NUMBER, STRING, TOO_DEEP, SqlError, Tokens
from dataform_catalog.sql.types import read_type

_LITERAL_TYPES = frozenset(
    {"DATE", "DATETIME", "TIME", "TIMESTAMP", "NUMERIC", "DECIMAL", "BIGNUMERIC", "BIGDECIMAL", "JSON"}
)
_AFTER_NAME = frozenset({".", "(", STRING})
_QUERY_GOES_ON = frozenset(
    {")", "|>", "UNION", "INTERSECT", "EXCEPT", "ORDER", "LIMIT", "FULL", "LEFT", "INNER", "OUTER"}
)
_BEFORE_JOIN = frozenset({"NATURAL", "INNER", "CROSS", "FULL", "LEFT", "RIGHT", "OUTER", "HASH", "LOOKUP"})
RESHAPES = ("PIVOT", "UNPIVOT", "MATCH_RECOGNIZE")


class ExpressionParser(CallParser):
    def __init__(self, tokens: Tokens) -> None:
        super().__init__(tokens)
        self._question_marks = 0
        self._closers: dict[int, int] = {}

    @abstractmethod
    def query(self) -> s.Query: ...

    def operand(self) -> s.Expression:
        keys, first = self.keys, self.at
        key = keys[first]
        operand: s.Expression
        if key in NOT_NAMES:
            operand = (_OPERANDS.get(key) or self.fail("an expression"))(self)
        elif keys[first + 1] in _AFTER_NAME:
            operand = self._named(key)
        else:
            self.at += 1
            operand = s.Path([self.texts[first]], span=self.span(first))
        return self._members(operand, first) if keys[self.at] in (".", "[") else operand

    def _named(self, key: str) -> s.Expression:
        first = self.at
        if key == "SAFE_CAST" and self.peek(1) == "(":
            return self._cast()
        parts = self.path()
        after = self.keys[self.at]
        if after == "(":
            return self.call(".".join(parts), first)
        if after == STRING and key in _LITERAL_TYPES and len(parts) == 1:
            return s.Constant(self._string().text, key, span=self.span(first))
        return s.Path(parts, span=self.span(first))

    def _members(self, base: s.Expression, first: int) -> s.Expression:
        keys, depth = self.keys, self.depth
        while (key := keys[self.at]) == "[" or (key == "." and keys[self.at + 1] != "*"):
            self.descend()
            self.at += 1
            if key == "[":
                index = self.expression()
                self.expect("]")
                base = s.Subscript(base, index, span=self.span(first))
                continue
            if self.take("("):
                name = ".".join(self.path())
                self.expect(")")
            else:
                name = self.unsupported() if keys[self.at] == NUMBER else self.word()
            if keys[self.at] == "(":
                base = self.call(name, first, base)
            else:
                base = s.Field(base, name, span=self.span(first))
        self.depth = depth
        return base

    def item(self) -> s.Item:
        first = self.at
        return self.aliased(self.expression(), first)

    def aliased(self, expression: s.Expression, first: int) -> s.Item:
        return s.Item(expression, self.alias() or s.implicit_name(expression), span=self.span(first))

    def alias(self) -> str | None:
        key = self.keys[self.at]
        if key == "AS":
            self.at += 1
        elif key in NOT_NAMES or (key in RESHAPES and self.peek(1) in ("(", "INCLUDE", "EXCLUDE")):
            return None
        return self.name()

    def compared_set(self) -> tuple[str, list[s.Expression]]:
        self.skip_hint()
        first = self.at
        if self.at_subquery() or self._at_graph_subquery():
            return "", [s.Subquery(self.subquery(), "IN", span=self.span(first))]
        self.descend()
        found = (
            (" UNNEST", [self.unnested()]) if self.take("UNNEST") else ("", self.bracketed(self.expression))
        )
        self.depth -= 1
        return found

    def unnested(self) -> s.Expression:
        """Starts after the word UNNEST."""
        self.expect("(")
        array = self.expression()
        if self.peek() in (",", "AS"):
            self.unsupported()  # Several arrays side by side.
        self.expect(")")
        return array

    def subquery(self) -> s.Query:
        opener, closer = ("{", "}") if self._at_graph_subquery() else ("(", ")")
        self.expect(opener)
        query = self.query()
        self.expect(closer)
        return query

    def _at_graph_subquery(self) -> bool:
        return self.keys[self.at] == "{" and self.peek(1) == "GRAPH"

    def at_subquery(self) -> bool:
        """Whether this bracket holds a query, and not an expression or a join that starts with one."""
        keys, at = self.keys, self.at
        while keys[at] == "(":
            at += 1
            if at - self.at > MAX_DEPTH:
                raise SqlError(TOO_DEEP, self.here())
        key, after = keys[at], keys[at + 1]
        starts_query = (
            key in ("SELECT", "FROM")
            or (key == "WITH" and after != "(")
            or (key in ("TABLE", "GRAPH") and after not in NOT_NAMES)
        )
        if at == self.at or not starts_query:
            return False
        ends = (self._closer(inner) + 1 for inner in range(self.at + 1, at))
        return all(
            (keys[end] in _QUERY_GOES_ON and not self._joins_at(end))
            or (keys[end] == "AS" and keys[end + 2] == "|>")
            for end in ends
        )

    def _closer(self, at: int) -> int:
        """Remembers every pair on its way, so that nested subqueries are not scanned again."""
        keys, opened, place = self.keys, [], at
        while at not in self._closers:
            if keys[place] == "(":
                opened.append(place)
            elif keys[place] == ")":
                self._closers[opened.pop()] = place
            elif keys[place] == ";":
                self.at = place
                self.fail("`)`")
            place += 1
        return self._closers[at]

    def at_join(self) -> bool:
        return self._joins_at(self.at)

    def _joins_at(self, at: int) -> bool:
        while self.keys[at] in _BEFORE_JOIN:
            at += 1
        return self.keys[at] == "JOIN"

    def _string(self) -> s.Constant:
        first = self.at
        self.expect(STRING)
        text = self.texts[first]
        if self.keys[self.at] == STRING:
            while self.take(STRING):
                pass
            text = "".join(self.texts[first : self.at])
        start = self.starts[first]
        is_bytes = self.sql[start] in "bB" or self.sql[start : start + 2].lower() == "rb"
        return s.Constant(text, "BYTES" if is_bytes else "STRING", span=self.span(first))

    def _number(self) -> s.Constant:
        first = self.at
        self.take(".")
        self.expect(NUMBER)
        span = self.span(first)
        return s.Constant(self.sql[span.start : span.end], "NUMBER", span=span)

    def _keyword(self) -> s.Constant:
        key = self.keys[self.at]
        self.at += 1
        text, kind = (key.lower(), "BOOL") if key in ("TRUE", "FALSE") else (None, "NULL")
        return s.Constant(text, kind, span=self.span(self.at - 1))

    def _parameter(self) -> s.Parameter:
        first = self.at
        if self.take("?"):
            self._question_marks += 1
            name = f"?{self._question_marks}"
        else:
            self.at += 1
            name = ("@@" if self.take("@") else "@") + self.word().lower()
        return s.Parameter(name, span=self.span(first))

    def _bracket(self) -> s.Expression:
        first = self.at
        if self.at_subquery():
            return s.Subquery(self.subquery(), "SCALAR", span=self.span(first))
        self.descend()
        parts = self.bracketed(self.expression)
        self.depth -= 1
        if len(parts) == 1:
            return parts[0]
        return s.StructOf([s.Item(part, None, span=part.span) for part in parts], span=self.span(first))

    def _array(self) -> s.ArrayOf:
        first = self.at
        self.expect("[")
        self.descend()
        elements = [] if self.peek() == "]" else self.listed(self.expression)
        self.depth -= 1
        self.expect("]")
        return s.ArrayOf(elements, span=self.span(first))

    def _constructor(self) -> s.Expression:
        first, key = self.at, self.peek()
        type_ = read_type(self) if self.peek(1) in ("<", "<>") else None
        if not type_:
            self.at += 1
        built: s.Expression
        if key == "STRUCT":
            self.descend()
            built = s.StructOf(
                [] if self.take_all("(", ")") else self.bracketed(self._field), span=self.here()
            )
            self.depth -= 1
        elif key == "ARRAY":
            is_query = self.peek() in ("(", "{")
            built = s.Subquery(self.subquery(), "ARRAY", span=self.here()) if is_query else self._array()
        elif type_:
            return s.Constant(self._string().text, str(type_), span=self.span(first))
        else:
            self.at = first
            return self._reserved_call()
        built.span = self.span(first)
        return s.Cast(built, type_, [], span=built.span) if type_ else built

    def _field(self) -> s.Item:
        first, value = self.at, self.expression()
        return s.Item(
            value, self.name() if self.take("AS") else s.implicit_name(value), span=self.span(first)
        )

    def _open(self) -> int:
        """Takes a word and its bracket, and tells where the word is."""
        self.at += 1
        self.expect("(")
        self.descend()
        return self.at - 2

    def _close(self) -> None:
        self.expect(")")
        self.depth -= 1

    def _cast(self) -> s.Cast:
        first = self._open()
        operand = self.expression()
        self.expect("AS")
        type_ = read_type(self)
        format_ = [self.expression(), *self._time_zone()] if self.take("FORMAT") else []
        self._close()
        return s.Cast(operand, type_, format_, self.keys[first] == "SAFE_CAST", span=self.span(first))

    def _extract(self) -> s.Call:
        first = self._open()
        self.expression()
        part = self.words_since(first + 2)
        self.expect("FROM")
        arguments = [self.expression(), *self._time_zone()]
        self._close()
        return s.Call("EXTRACT", arguments, modifiers=part, span=self.span(first))

    def _time_zone(self) -> list[s.Expression]:
        return [self.expression()] if self.take_all("AT", "TIME", "ZONE") else []

    def _let(self) -> s.Let:
        first = self._open()
        bindings: list[tuple[str, s.Expression]] = []
        while not bindings or self.peek(1) == "AS":
            name = self.name()
            self.expect("AS")
            bindings.append((name, self.expression()))
            self.expect(",")
        body = self.expression()
        self._close()
        return s.Let(bindings, body, span=self.span(first))

    def _interval(self) -> s.Operation:
        first = self.at
        self.at += 1
        self.descend()
        amount, unit = self.expression(), self.at
        self.depth -= 1
        self.name()
        if self.take("TO"):
            self.name()
        return s.Operation([" ".join(("INTERVAL", *self.words_since(unit)))], [amount], span=self.span(first))

    def _case(self) -> s.Case:
        first = self.at
        self.at += 1
        self.descend()
        has_subject = self.peek() != "WHEN"
        conditions = [self.expression()] if has_subject else []
        results: list[s.Expression] = []
        while not results or self.peek() == "WHEN":
            self.expect("WHEN")
            conditions.append(self.expression())
            self.expect("THEN")
            results.append(self.expression())
        if self.take("ELSE"):
            results.append(self.expression())
        self.expect("END")
        self.depth -= 1
        return s.Case(conditions, results, has_subject, span=self.span(first))

    def _exists(self) -> s.Subquery:
        first = self.at
        self.at += 1
        self.skip_hint()
        return s.Subquery(self.subquery(), "EXISTS", span=self.span(first))

    def _reserved_call(self) -> s.Call:
        if self.peek(1) != "(":
            self.fail("an expression")
        self.at += 1
        return self.call(self.keys[self.at - 1], self.at - 1)


_RESERVED_FUNCTIONS = ("IF", "LEFT", "RIGHT", "COLLATE", "GROUPING")
_OPERANDS: dict[str, Callable[[ExpressionParser], s.Expression]] = {
    **dict.fromkeys(_RESERVED_FUNCTIONS, ExpressionParser._reserved_call),
    **dict.fromkeys((NUMBER, "."), ExpressionParser._number),
    **dict.fromkeys(("NULL", "TRUE", "FALSE", "DEFAULT"), ExpressionParser._keyword),
    **dict.fromkeys(("NOT", "-", "+", "~"), ExpressionParser.prefixed),
    **dict.fromkeys(("ARRAY", "STRUCT", "RANGE"), ExpressionParser._constructor),
    **dict.fromkeys(("@", "?"), ExpressionParser._parameter),
    STRING: ExpressionParser._string,
    "(": ExpressionParser._bracket,
    "[": ExpressionParser._array,
    "CASE": ExpressionParser._case,
    "CAST": ExpressionParser._cast,
    "EXISTS": ExpressionParser._exists,
    "EXTRACT": ExpressionParser._extract,
    "INTERVAL": ExpressionParser._interval,
    "WITH": ExpressionParser._let,
}
