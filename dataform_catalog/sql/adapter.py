"""Adapts an expression's tokens for sqlglot's parser.

Given BigQuery's own spelling, that parser rewrites calls with a loss, rejects valid modifiers and takes
exponential time on some nested calls. So names, literals and subqueries reach it as numbered leaves, every
function as an unknown one, and modifiers as further arguments.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, cast

from sqlglot.tokenizer_core import Token, TokenType
from sqlglot.tokens import Tokenizer

from dataform_catalog.sql import lowering
from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.lowering import Leaf, Marker
from dataform_catalog.sql.tokens import MAX_DEPTH, NOT_NAMES, NUMBER, STRING, TOO_DEEP

if TYPE_CHECKING:
    from dataform_catalog.sql.expressions import ExpressionParser

_TOKENS = {
    **{
        word: Token(TokenType[word], word)
        for word in ("AND", "OR", "BETWEEN", "CASE", "WHEN", "THEN", "ELSE", "END")
    },
    **{symbol: Token(Tokenizer.SINGLE_TOKENS[symbol], symbol) for symbol in "()[],.+="},
    "||": Token(TokenType.DPIPE, "||"),
}
_COMMA, _PLUS, _EQUALS = _TOKENS[","], _TOKENS["+"], _TOKENS["="]
# Which operator joins two operands makes no difference to lineage.
_INFIX = {
    **dict.fromkeys(("+", "-", "*", "/", "&", "|", "^"), _PLUS),
    **dict.fromkeys(("=", "!=", "<>", "<", ">", "<=", ">=", "IN", "LIKE"), _EQUALS),
    **{key: _TOKENS[key] for key in ("AND", "OR", "BETWEEN", "||")},
}
_PLAIN_OPERATORS = frozenset({_PLUS, _EQUALS, _TOKENS["AND"], _TOKENS["OR"]})
_CLOSERS = {"(": ")", "[": "]", "CASE": "END"}
_AFTER_NAME = frozenset({".", "(", STRING, "=>", "->", "AS"})
_ROLES = {"ORDER": "ORDER", "GROUP": "KEY", "HAVING": "FILTER", "WHERE": "FILTER", "LIMIT": "FILTER"}
_LITERAL_TYPES = frozenset(
    {"DATE", "DATETIME", "TIME", "TIMESTAMP", "NUMERIC", "DECIMAL", "BIGNUMERIC", "BIGDECIMAL", "JSON"}
)
_OPAQUE = s.Constant()
_NULL = s.Constant(None, "NULL")


class Adapter:
    """Takes operands and what follows them in turn, until the expression ends."""

    __slots__ = ("chain", "closed", "frames", "intervals", "leaves", "out", "parser", "stop")

    def __init__(self, parser: ExpressionParser, stop: str | None) -> None:
        self.parser = parser
        self.stop = stop
        self.out: list[Token] = []
        self.leaves: list[Leaf] = []
        self.frames: list[tuple[str, s.Call | None, int, Token]] = []
        """For each open bracket: its closing key, its call, the chain so far and its closing token."""
        self.closed: s.Call | None = None
        self.intervals = 0
        self.chain = 0

    def read(self) -> s.Expression:
        parser, at = self.parser, self.parser.at
        while not self._operand() or self._continues():
            pass
        if self.frames:
            parser.fail()
        out, leaves = self.out, cast("list[s.Expression]", self.leaves)
        if len(out) == 1:
            return leaves[0]
        if len(out) == 2 * len(leaves) - 1 and _PLAIN_OPERATORS.issuperset(out[1::2]):
            return s.Operation(leaves)  # Such as `a + 1`, which has no structure to find.
        return lowering.parse(parser.sqlglot, out, self.leaves, at)

    def _leaf(self, leaf: Leaf, kind: TokenType = TokenType.NUMBER) -> bool:
        self.out.append(Token(kind, str(len(self.leaves))))
        self.leaves.append(leaf)
        return True

    def _open(self, call: s.Call | None = None, shown_as: str | None = None) -> bool:
        parser = self.parser
        key = parser.keys[parser.at]
        parser.descend()
        parser.at += 1
        self.out.append(_TOKENS[shown_as or key])
        self.frames.append((_CLOSERS[key], call, self.chain, _TOKENS[_CLOSERS[shown_as or key]]))
        return parser.keys[parser.at] in (")", "]")

    def _operand(self) -> bool:
        """False when it took only an opening bracket or a prefix, so that an operand is still due."""
        parser = self.parser
        at = parser.at
        key = parser.keys[at]
        self.chain = 0
        if key in NOT_NAMES:
            return _OPERANDS.get(key, Adapter._reserved_call)(self)
        if parser.keys[at + 1] not in _AFTER_NAME:
            parser.at += 1
            return self._leaf(s.Path([parser.tokens[at].text], at))
        parts = parser.path()
        after = parser.keys[parser.at]
        if after == "(":
            return self._call(".".join(parts).upper().removeprefix("SAFE."))
        if after == STRING and key in _LITERAL_TYPES:
            return self._string(key)
        if call := self._call_at_argument():
            if parser.take("=>"):
                return False
            if parser.take("->"):
                return self._prefix_marker("LAMBDA", parts)
            if call.name == "WITH" and parser.take("AS"):
                return self._prefix_marker("LET", parts)
        return self._leaf(s.Path(parts, at))

    def _call_at_argument(self) -> s.Call | None:
        """The call, if one of its arguments starts here."""
        return self.frames[-1][1] if self.frames and self.out[-1].text in ("(", "[", ",") else None

    def _call(self, name: str, chained: bool = False) -> bool:
        parser, call = self.parser, s.Call(name, [])
        self._leaf(call, TokenType.IDENTIFIER if chained else TokenType.VAR)
        # As a field with a subscript, since sqlglot copies all that precedes a chained call.
        if self._open(call, "[" if chained else None):
            return not chained or self._leaf(Marker("EMPTY", []))
        if name == "EXTRACT":
            parser.skip_to(("FROM",))
            parser.expect("FROM")
        elif parser.take("*"):
            return self._leaf(_OPAQUE)
        parser.take("DISTINCT")
        return False

    def _reserved_call(self) -> bool:
        parser = self.parser
        key = parser.peek()
        if key not in _RESERVED_FUNCTIONS or parser.peek(1) != "(":
            parser.fail()
        parser.at += 1
        return self._call(key)

    def _prefix_marker(self, role: str, names: list[str]) -> bool:
        self._leaf(Marker(role, names))
        self.out.append(_COMMA)
        return False

    def _string(self, kind: str = "STRING") -> bool:
        parser, start = self.parser, self.parser.at
        parser.expect(STRING)
        text = parser.tokens[start].text
        if parser.keys[parser.at] == STRING:
            while parser.take(STRING):
                pass
            text = "".join(token.text for token in parser.tokens[start : parser.at])
        return self._leaf(s.Constant(text, kind))

    def _constant(self) -> bool:
        parser = self.parser
        key, text = parser.keys[parser.at], parser.tokens[parser.at].text
        parser.at += 1
        if key == NUMBER:
            return self._leaf(s.Constant(text, "NUMBER"))
        if key == ".":
            parser.expect(NUMBER)
            return self._leaf(_OPAQUE)
        return self._leaf(_NULL if key in ("NULL", "DEFAULT") else s.Constant(key.lower()))

    def _parameter(self) -> bool:
        parser = self.parser
        if parser.take("?"):
            parser.question_marks += 1
            return self._leaf(s.Parameter(str(parser.question_marks - 1)))
        parser.expect("@")
        prefix = "@@" if parser.take("@") else "@"
        return self._leaf(s.Parameter(prefix + parser.word().lower()))

    def _prefix(self) -> bool:
        """Becomes an infix operator: the compiled parser recurses on prefixes until it crashes."""
        parser = self.parser
        key = parser.peek()
        parser.at += 1
        if key == "-" and parser.take(NUMBER):
            return self._leaf(s.Constant("-" + parser.tokens[parser.at - 1].text, "NUMBER"))
        self.intervals += key == "INTERVAL"
        self._leaf(_OPAQUE)
        self.out.append(_PLUS)
        return False

    def _bracket(self) -> bool:
        parser = self.parser
        if parser.at_subquery():
            return self._leaf(s.Subquery(parser.subquery(), "SCALAR"))
        end = parser.at + 2
        if parser.keys[end] == "," and parser.keys[end + 2] == ")":
            end += 2
        if parser.keys[end] == ")" and parser.keys[end + 1] == "->" and self._call_at_argument():
            names = parser.bracketed(parser.name)
            parser.at += 1
            return self._prefix_marker("LAMBDA", names)
        return self._open()

    def _case(self) -> bool:
        self._open()
        if self.parser.take("WHEN"):
            self.out.append(_TOKENS["WHEN"])
        return False

    def _exists(self) -> bool:
        self.parser.at += 1
        self.parser.skip_hint()
        return self._leaf(s.Subquery(self.parser.subquery(), "EXISTS"))

    def _constructor(self) -> bool:
        parser = self.parser
        key = parser.peek()
        is_typed = parser.peek(1) in ("<", "<>")
        type_ = parser.type() if is_typed else None
        parser.at += not is_typed
        if key == "RANGE" and type_:
            return self._string(type_)
        if key == "ARRAY" and parser.peek() == "(":
            return self._leaf(s.Subquery(parser.subquery(), "ARRAY"))
        if parser.peek() != ("[" if key == "ARRAY" else "("):
            parser.fail()
        if key == "ARRAY":
            if not type_:
                return self._open()
            parser.descend()
            parser.at += 1
            elements = [] if parser.peek() == "]" else parser.listed(parser.expression)
            parser.expect("]")
            parser.depth -= 1
            return self._leaf(s.Cast(s.ArrayOf(elements), type_, []))
        if not type_:
            return self._call(key)
        self._leaf(s.Cast(_NULL, type_, []), TokenType.VAR)
        return self._open(s.Call(key, []))

    def _continues(self) -> bool:
        """Takes what follows an operand. True when another operand is due, False at the end."""
        parser, frames = self.parser, self.frames
        keys = parser.keys
        while True:
            key = keys[parser.at]
            if key in _INFIX:
                return (bool(frames) or key != self.stop) and self._infix(key)
            if frames and key == frames[-1][0]:
                _, self.closed, self.chain, token = frames.pop()
                self.out.append(token)
                parser.at += 1
                parser.depth -= 1
            elif frames and key in (",", "WHEN", "THEN", "ELSE"):
                self.out.append(_TOKENS[key])
                parser.at += 1
                return True
            elif (due := self._suffix(key)) is not None:
                return due

    def _infix(self, key: str) -> bool:
        parser = self.parser
        parser.at += 1
        self.out.append(_INFIX[key])
        if parser.keys[parser.at] in ("<", ">", "ANY", "SOME", "ALL"):
            parser.at += 1
        return True

    def _suffix(self, key: str) -> bool | None:
        """As `_continues`, or None when the operand has only grown."""
        parser = self.parser
        if key == "[" or (key == "." and parser.peek(1) != "*"):
            return self._member(key)
        if key == "IS":
            parser.at += 1
            parser.take("NOT")
            self.out.append(_EQUALS)
            if parser.take_all("DISTINCT", "FROM"):
                return True
            if not parser.take_any(("NULL", "TRUE", "FALSE", "UNKNOWN")):
                parser.fail()
            self._leaf(_OPAQUE)
        elif key == "NOT" and parser.peek(1) in ("IN", "LIKE", "BETWEEN"):
            parser.at += 1
        elif key == "OVER" and (call := self.closed):
            parser.at += 1
            call.window = parser.window()
        elif self.intervals and key not in NOT_NAMES:
            self.intervals -= 1
            parser.at += 1
            if parser.take("TO"):
                parser.name()
        elif self.frames and self.frames[-1][1]:
            return self._modifier(key, self.frames[-1][1])
        else:
            return False
        return None

    def _member(self, key: str) -> bool | None:
        parser = self.parser
        self.chain += 1
        if self.chain > MAX_DEPTH:
            parser.fail(TOO_DEEP)
        if key == "[":
            self._open()
            return True
        parser.at += 1
        self.out.append(_TOKENS["."])
        if parser.take("("):
            name = ".".join(parser.path())
            parser.expect(")")
        else:
            name = parser.word()
        if parser.peek() == "(":
            return None if self._call(name.upper().removeprefix("SAFE."), chained=True) else True
        self._leaf(s.Path([name], parser.at), TokenType.IDENTIFIER)
        return None

    def _modifier(self, key: str, call: s.Call) -> bool | None:
        parser, start = self.parser, self.parser.at
        parser.skip_direction()
        if parser.at > start:
            return None
        self.out.append(_COMMA)
        if parser.take("AS"):
            is_cast = call.name in ("CAST", "SAFE_CAST")
            self._leaf(Marker("TYPE", [parser.type()]) if is_cast else Marker("AS", [parser.name()]))
            if parser.peek() not in (",", ")", "FORMAT"):
                parser.fail()
            return None
        if parser.take("FORMAT") or parser.take_all("AT", "TIME", "ZONE"):
            return True
        if parser.take_all("HAVING", "MAX") or parser.take_all("HAVING", "MIN"):
            return not self._prefix_marker("KEY", [])
        if not parser.take_any(_ROLES):
            parser.fail()
        parser.take("BY")
        return not self._prefix_marker(_ROLES[key], [])


_RESERVED_FUNCTIONS = frozenset(
    {"IF", "CAST", "EXTRACT", "LEFT", "RIGHT", "UNNEST", "WITH", "COLLATE", "GROUPING", "ROLLUP", "CUBE"}
)
_OPERANDS: dict[str, Callable[[Adapter], bool]] = {
    **dict.fromkeys((NUMBER, ".", "NULL", "TRUE", "FALSE", "DEFAULT"), Adapter._constant),
    **dict.fromkeys(("NOT", "-", "+", "~", "INTERVAL"), Adapter._prefix),
    **dict.fromkeys(("ARRAY", "STRUCT", "RANGE"), Adapter._constructor),
    **dict.fromkeys(("@", "?"), Adapter._parameter),
    STRING: Adapter._string,
    "(": Adapter._bracket,
    "[": Adapter._open,
    "CASE": Adapter._case,
    "EXISTS": Adapter._exists,
}
