"""Function calls with their modifiers, sort keys and windows."""

from abc import ABC

from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.operators import COMPARISON, OperatorParser
from dataform_catalog.sql.tokens import NOT_NAMES

_WORD_ARGUMENT = {
    **{f"{type_}_TRUNC": 1 for type_ in ("DATE", "DATETIME", "TIME", "TIMESTAMP")},
    **{f"{type_}_DIFF": 2 for type_ in ("DATE", "DATETIME", "TIME", "TIMESTAMP")},
    **dict.fromkeys(("LAST_DAY", "NORMALIZE", "NORMALIZE_AND_CASEFOLD"), 1),
}
"""The position of an argument that looks like a column and is a word, such as MONTH or NFC."""
_MODIFIERS = frozenset({"IGNORE", "RESPECT", "WHERE", "HAVING", "GROUP", "CLAMPED", "ORDER", "LIMIT"})
_MAX_MODIFIERS = 30
"""More than any call can have, words of a date part included."""
_NO_ARGUMENT = _MODIFIERS - {"CLAMPED"} | {")", "WITH"}


class CallParser(OperatorParser, ABC):
    def call(self, spelled: str, first: int, subject: s.Expression | None = None) -> s.Call:
        """Starts at the bracket. `subject` is what precedes a chained call."""
        keys = self.keys
        name = spelled.upper()
        call = s.Call(name, [subject] if subject else [], spelled, span=self.span(first))
        if name.startswith("SAFE."):
            call.name, call.spelled, call.modifiers = name[5:], spelled[5:], ("SAFE",)
        self.at += 1
        self.descend()
        if keys[self.at] == "DISTINCT":
            self.at += 1
            call.modifiers += ("DISTINCT",)
        if keys[self.at] not in _NO_ARGUMENT or (keys[self.at] == "WITH" and keys[self.at + 1] == "("):
            self._arguments(call)
        if keys[self.at] != ")":
            self._modifiers(call)
        self.expect(")")
        self.depth -= 1
        if keys[self.at] in ("@", "WITH", "OVER"):
            self._after_call(call)
        call.span = self.span(first)
        return call

    def _arguments(self, call: s.Call) -> None:
        keys, arguments = self.keys, call.arguments
        word_place = _WORD_ARGUMENT.get(call.name)
        if self.take("*"):
            call.modifiers += ("*",)
            if not self.take(","):
                return
        while True:
            first = self.at
            if keys[first + 1] == "=>":
                call.argument_names = call.argument_names or {}
                call.argument_names[len(arguments)] = self.name().lower()
                self.at += 1
            argument = self.argument()
            if len(arguments) == word_place:
                call.modifiers += self.words_since(first)
                word_place = None
            else:
                arguments.append(argument)
            if keys[self.at] == "AS":
                self.unsupported()
            if keys[self.at] != ",":
                return
            self.at += 1

    def argument(self) -> s.Expression:
        """An expression or a lambda."""
        keys, first = self.keys, self.at
        expression = self.expression()
        if keys[self.at] != "->":
            if keys[first] in ("SEQUENCE", "MODEL", "TABLE", "CONNECTION") and self.at == first + 1:
                self._refuse_object()
            return expression
        self.at = first
        parameters = self.bracketed(self.name) if keys[first] == "(" else [self.name()]
        self.expect("->")
        return s.Lambda(parameters, self.expression(), span=self.span(first))

    def _refuse_object(self) -> None:
        if self.peek() not in NOT_NAMES:
            self.unsupported()

    def _modifiers(self, call: s.Call) -> None:
        while len(call.modifiers) < _MAX_MODIFIERS and (key := self.take_any(_MODIFIERS)):
            if key in ("IGNORE", "RESPECT"):
                self.expect("NULLS")
                key += " NULLS"
            elif key == "ORDER":
                order = self.order(self.at - 1)
                call.order, key = tuple(order.keys), ", ".join(order.directions)
            elif key == "GROUP":
                self.skip_hint()
                self.expect("BY")
                call.keys += tuple(self.listed(self.expression))
            elif key == "CLAMPED":
                self.expect("BETWEEN")
                call.filters += (self.expression(COMPARISON),)
                self.expect("AND")
                call.filters += (self.expression(),)
            elif key == "HAVING" and "GROUP" not in call.modifiers and self.peek() in ("MIN", "MAX"):
                key += f" {self.name().upper()}"
                call.keys += (self.expression(),)
            elif key == "LIMIT":
                limit = self.limit(self.at - 1)
                call.filters += tuple(filter(None, (limit.count, limit.offset)))
            else:
                call.filters += (self.expression(),)
            call.modifiers += (key,)
        if self.peek() == "WITH":
            self.unsupported()

    def _after_call(self, call: s.Call) -> None:
        self.skip_hint()
        if self.peek() == "WITH" and self.peek(1) == "GROUP":
            self.unsupported()
        if self.take("OVER"):
            call.window = self.window()

    def order(self, first: int, may_end_in_comma: bool = False) -> s.Order:
        """Starts after the word ORDER."""
        self.skip_hint()
        self.expect("BY")
        keys, directions = [], []
        while True:
            keys.append(self.expression())
            directions.append(self.direction())
            if not self.take(",") or (may_end_in_comma and self.peek() in ("|>", ")", ";")):
                return s.Order(keys, tuple(directions), span=self.span(first))

    def direction(self) -> str:
        words: list[str] = []
        if self.take("COLLATE"):
            first = self.at
            self.operand()
            words += self.words_since(first)
        words.append(self.take_any(("ASC", "DESC")) or "ASC")
        if self.take("NULLS"):
            words += ["NULLS", self.take_any(("FIRST", "LAST")) or self.fail("FIRST or LAST")]
        return " ".join(words)

    def limit(self, first: int) -> s.Limit:
        """Starts after the word LIMIT."""
        count = None if self.take("ALL") else self.expression()
        return s.Limit(count, self.expression() if self.take("OFFSET") else None, span=self.span(first))

    def window(self) -> s.Window:
        first = self.at
        if not self.take("("):
            return s.Window(self.name(), [], span=self.span(first))
        self.descend()
        base = None if self.peek() in NOT_NAMES else self.name()
        keys: list[s.Expression] = []
        modifiers: tuple[str, ...] = ()
        if self.take("PARTITION"):
            self.skip_hint()
            self.expect("BY")
            keys += self.listed(self.expression)
        if self.take("ORDER"):
            order = self.order(self.at - 1)
            keys, modifiers = keys + order.keys, order.directions
        frame = self.at
        if self.take_any(("ROWS", "RANGE")):
            if self.take("BETWEEN"):
                self._frame_bound()
                self.expect("AND")
            self._frame_bound()
            modifiers += self.words_since(frame)
        self.expect(")")
        self.depth -= 1
        return s.Window(base, keys, modifiers, span=self.span(first))

    def _frame_bound(self) -> None:
        if not self.take_all("CURRENT", "ROW"):
            self.expression()
            if not self.take_any(("PRECEDING", "FOLLOWING")):
                self.fail("PRECEDING or FOLLOWING")
