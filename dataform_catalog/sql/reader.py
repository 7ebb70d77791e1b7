"""Reads scripts and expressions into trees. A statement that cannot be read costs only itself."""

from collections.abc import Callable, Sequence
from difflib import get_close_matches

from dataform_catalog.sql import commands as c
from dataform_catalog.sql import dml, objects, scripting, tables
from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.recursion import headroom
from dataform_catalog.sql.statements import TEMPORARY, StatementParser
from dataform_catalog.sql.tokens import MAX_DEPTH, SYMBOLS, TOO_DEEP, SqlError, Tokens

_Read = Callable[[StatementParser], c.Statement]

_QUERY_STARTS = ("SELECT", "WITH", "FROM", "GRAPH", "(")
_DDL: dict[str, _Read] = {
    "CREATE": objects.create,
    "LOAD": tables.load,
    "ALTER": tables.alter,
    "DROP": tables.drop,
    "TRUNCATE": tables.truncate,
}
_READERS: dict[str, _Read] = {
    **_DDL,
    "INSERT": dml.insert,
    "UPDATE": dml.update,
    "DELETE": dml.delete,
    "MERGE": dml.merge,
    "DECLARE": scripting.declare,
    "SET": scripting.assign,
    "EXECUTE": scripting.execute,
    "CALL": scripting.call,
    "EXPORT": scripting.export,
    "ASSERT": scripting.assert_,
    "RAISE": scripting.raise_,
    "RETURN": scripting.return_,
    **dict.fromkeys(("BREAK", "LEAVE", "CONTINUE", "ITERATE"), scripting.leave),
    **dict.fromkeys(("GRANT", "REVOKE", "UNDROP"), StatementParser.other),
    **dict.fromkeys(("BEGIN", "START", "COMMIT", "ROLLBACK"), StatementParser.other),
}
_OPENERS = frozenset({"BEGIN", "IF", "CASE", "LOOP", "WHILE", "REPEAT", "FOR"})
_DIVIDERS = {
    "BEGIN": ("EXCEPTION",),
    "IF": ("ELSEIF", "ELSE"),
    "CASE": ("WHEN", "ELSE"),
    "REPEAT": ("UNTIL",),
}
_BEYOND = frozenset({"{", "NEW", "PROTO", "REPLACE_FIELDS", "ASSERT_ROWS_MODIFIED", "GRAPH", "TREAT"})
"""Marks of GoogleSQL that is not read here. No failure in a statement that has one is a certain error."""


def read_script(sqls: Sequence[str]) -> list[c.Statement]:
    """The texts run one after another, so a block may open in one and end in another."""
    with headroom:
        try:
            return _Script(Tokens(sqls or [""])).body(None, 0)
        except SqlError as error:  # Blocks that nest too deep.
            return [c.Unreadable(error, span=error.span)] if error.span else []


def read_expressions(sql: str) -> list[s.Expression]:
    """One expression, or several with commas between them. Raises SqlError."""
    parser = StatementParser(Tokens([sql]))
    with headroom:
        expressions = parser.listed(parser.expression)
    if not parser.tokens.ends_text(parser.at):
        parser.fail()
    return expressions


def read_expression(sql: str) -> s.Expression:
    """Raises SqlError."""
    first, *others = read_expressions(sql)
    if others:
        raise SqlError("it holds more than one expression", others[0].span, certain=True)
    return first


def _simple(parser: StatementParser) -> c.Statement:
    parser.skip_hint()
    key = parser.peek()
    if key in _QUERY_STARTS:
        return parser.query()
    if key in _READERS:
        parser.at += 1
        parser.knows_grammar = key not in _DDL
        return _READERS[key](parser)
    # An unknown word may be a new kind of statement, unless it is a slip of the finger.
    is_mistake = key in SYMBOLS or get_close_matches(key, ("SELECT", "CREATE", "INSERT", "DECLARE"), 1, 0.8)
    return parser.fail("a statement") if is_mistake else parser.unsupported()


class _Script:
    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens
        self.keys = tokens.keys
        self.parser = StatementParser(tokens)
        self.at = 0

    def body(self, kind: str | None, depth: int) -> list[c.Statement]:
        keys = self.keys
        statements: list[c.Statement] = []
        while self.at < len(keys):
            key = keys[self.at]
            if key == ";":
                self.at += 1
            elif kind and (key == "END" or key in _DIVIDERS.get(kind, ())):
                break
            elif keys[self.at + 1] == ":" and keys[self.at + 2] in _OPENERS:
                self.at += 2
            elif key in _OPENERS and not self._begins_transaction():
                statements += self._block(key, depth + 1)
            elif key == "CREATE" and self._creates_procedure():
                statements += self._procedure(depth)
            else:
                statements.append(self._read(_simple, keys.index(";", self.at)))
        return statements

    def _begins_transaction(self) -> bool:
        if self.keys[self.at] != "BEGIN":
            return False
        return self.keys[self.at + 1] in ("TRANSACTION", ";") and not self.tokens.ends_text(self.at + 1)

    def _creates_procedure(self) -> bool:
        """One in SQL, whose body holds semicolons."""
        words = self.keys[self.at + 1 : self.at + 5]
        kinds = [word for word in words if word not in ("OR", "REPLACE", *TEMPORARY)]
        return kinds[:1] == ["PROCEDURE"] and self.keys[self._find("BEGIN")] == "BEGIN"

    def _read(self, read: _Read, end: int, closer: str = ";") -> c.Statement:
        """Reads the tokens before `end`, and moves there."""
        parser, first = self.parser, self.at
        self.at = end
        parser.begin(first)
        try:
            statement = read(parser)
            if parser.at != end:
                parser.fail()
            if self.keys[end] != closer:
                parser.expect(closer)
            return statement
        except RecursionError:
            error = SqlError(TOO_DEEP)
        except SqlError as raised:
            error = raised.with_traceback(None)
        keys = self.keys[first:end]
        parser.at = max(end, first + 1)
        error.certain = error.certain and _BEYOND.isdisjoint(keys)
        if not error.certain and keys.count("(") != keys.count(")") and self.keys[end] == ";":
            error = SqlError("its brackets do not match", error.span or parser.span(first), certain=True)
        is_query = read is _simple and self.keys[first] in (*_QUERY_STARTS, "@")
        return c.Unreadable(error, parser.fills, is_query, span=parser.span(first))

    def _procedure(self, depth: int) -> list[c.Statement]:
        head = self._read(_simple, self._find("BEGIN"), "BEGIN")
        block, *unclosed = self._block("BEGIN", depth + 1)
        if block.span.sql is head.span.sql:
            head.span = head.span._replace(end=block.span.end)
        if isinstance(head, c.CreateRoutine) and isinstance(block, c.Block):
            head.body = block
        return [head, *unclosed]

    def _block(self, kind: str, depth: int) -> list[c.Statement]:
        """The block, and after it an Unreadable if it is not closed."""
        self.parser.begin(self.at)
        opener = self.parser.here()
        if depth > MAX_DEPTH:
            raise SqlError(TOO_DEEP, opener)
        label = self.tokens.texts[self.at - 2].upper() if self.keys[self.at - 1] == ":" else None
        block = c.Block(kind, label=label, span=opener)
        self.at += 1
        if kind == "CASE" and not self._take("WHEN"):
            block.heads.append(self._head_until("WHEN"))
        if kind in ("IF", "CASE", "WHILE", "FOR"):
            read = scripting.for_each if kind == "FOR" else scripting.condition
            block.heads.append(self._head_until("THEN" if kind in ("IF", "CASE") else "DO", read))
        if not self._bodies(block, depth) or not self._close(kind):
            return [block, c.Unreadable(SqlError(f"its {kind} has no matching END"), span=opener)]
        if self.tokens.sql_at(self.at - 1) is opener.sql:
            block.span = opener._replace(end=self.tokens.ends[self.at - 1])
        return [block]

    def _bodies(self, block: c.Block, depth: int) -> bool:
        """Stops after the word END. False when the script ends first."""
        while True:
            block.bodies.append(self.body(block.kind, depth))
            if self.at == len(self.keys):
                return False
            key = self.keys[self.at]
            self.at += 1
            if key == "UNTIL":
                block.heads.append(self._head_until("END"))
            if key in ("END", "UNTIL"):
                return True
            if key == "ELSE":
                block.has_else = True
            elif key == "EXCEPTION":
                self.at = self._find("THEN")
                self._take("THEN")
            else:
                block.heads.append(self._head_until("THEN"))

    def _close(self, kind: str) -> bool:
        """Starts after the word END. False if that ends another kind of block."""
        keys = self.keys
        is_closed = kind == "BEGIN" or keys[self.at] == kind
        if keys[self.at] in _OPENERS and keys[self.at] != "BEGIN":
            self.at += 1  # As in END IF.
        if keys[self.at] != ";" and keys[self.at + 1] == ";":
            self.at += 1  # The block's label.
        return is_closed

    def _head_until(self, closer: str, read: _Read = scripting.condition) -> c.Statement:
        head = self._read(read, self._find(closer), closer)
        self._take(closer)
        return head

    def _take(self, key: str) -> bool:
        is_there = self.keys[self.at] == key
        if is_there:
            self.at += 1
        return is_there

    def _find(self, word: str) -> int:
        """The next such word outside brackets and CASE expressions, or else the statement's end."""
        keys, at, depth = self.keys, self.at, 0
        while (key := keys[at]) != ";":
            if keys[at - 1] != ".":
                if depth <= 0 and key == word:
                    break
                depth += (key in ("(", "CASE")) - (key in (")", "END"))
            at += 1
        return at
