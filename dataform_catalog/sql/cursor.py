"""A position among tokens, and the moves that every part of the grammar makes."""

from collections.abc import Callable, Container
from typing import NoReturn, TypeVar

from dataform_catalog.diagnostics import Span
from dataform_catalog.sql.tokens import (
    BROKEN,
    MAX_DEPTH,
    NOT_NAMES,
    NUMBER,
    QUOTED,
    STRING,
    SYMBOLS,
    TOO_DEEP,
    SqlError,
    Tokens,
)

T = TypeVar("T")

_BRACKETS = {"(": ")", "[": "]", "{": "}"}
_CLOSERS = frozenset(_BRACKETS.values())
_KINDS = {STRING: "a string", NUMBER: "a number", ";": "the end of the statement"}
_new_tuple = tuple.__new__


class Cursor:
    """Reads one statement. Nothing moves it past a semicolon."""

    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens
        self.keys, self.texts = tokens.keys, tokens.texts
        self.starts, self.ends = tokens.starts, tokens.ends
        self.seek(0)

    def seek(self, at: int) -> None:
        """Starts a statement."""
        self.at, self.depth, self.sql = at, 0, self.tokens.sql_at(at)
        self.knows_grammar = True
        """False in what is only partly known here, such as DDL, where no failure is a certain error."""

    def span(self, first: int) -> Span:
        """From that token to the last one taken."""
        # Every node has one, and this takes a third of the time of `Span(...)`.
        return _new_tuple(Span, (self.sql, self.starts[first], self.ends[self.at - 1]))

    def here(self) -> Span:
        return Span(self.sql, self.starts[self.at], self.ends[self.at])

    def fail(self, expected: str = "") -> NoReturn:
        """No GoogleSQL goes on in this way."""
        key = self.keys[self.at]
        if key == BROKEN:
            raise SqlError("a string, quoted name or comment is never closed", self.here(), certain=True)
        if not self.knows_grammar:
            self.unsupported()
        found = _KINDS.get(key) or (f"`{key}`" if key in NOT_NAMES else "a name")
        reason = f"{expected} is expected, not {found}" if expected else f"{found} is not expected here"
        raise SqlError(reason, self.here(), certain=True)

    def unsupported(self) -> NoReturn:
        """It may well be GoogleSQL."""
        raise SqlError("its syntax is invalid or not supported", self.here())

    def descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise SqlError(TOO_DEEP, self.here())

    def peek(self, ahead: int = 0) -> str:
        return self.keys[self.at + ahead]

    def take(self, key: str) -> bool:
        if self.keys[self.at] == key:
            self.at += 1
            return True
        return False

    def take_all(self, *keys: str) -> bool:
        at = self.at
        if self.keys[at] == keys[0] and tuple(self.keys[at : at + len(keys)]) == keys:
            self.at += len(keys)
            return True
        return False

    def take_any(self, keys: Container[str]) -> str | None:
        key = self.keys[self.at]
        if key in keys:
            self.at += 1
            return key
        return None

    def expect(self, key: str) -> None:
        if self.keys[self.at] != key:
            self.fail(_KINDS.get(key) or f"`{key}`")
        self.at += 1

    def name(self) -> str:
        if self.keys[self.at] in NOT_NAMES:
            self.fail("a name")
        self.at += 1
        return self.texts[self.at - 1]

    def word(self) -> str:
        """A name after a dot, where reserved words are allowed."""
        if self.keys[self.at] in SYMBOLS:
            self.fail("a name")
        self.at += 1
        return self.texts[self.at - 1]

    def path(self) -> list[str]:
        parts = [self.name()]
        keys = self.keys
        while keys[self.at] == "." and keys[self.at + 1] not in SYMBOLS:
            parts.append(self.texts[self.at + 1])
            self.at += 2
        return parts

    def table_path(self) -> list[str]:
        """A path whose unquoted parts may hold dashes, digits, a domain's colon or a final star."""
        parts = [self.name()]
        keys = self.keys
        while True:
            at = self.at
            key = keys[at]
            if key == ".":
                parts.append("")
            elif (key in SYMBOLS and key not in ("-", ":", "*", NUMBER)) or (
                parts[-1] and (self.starts[at] != self.ends[at - 1] or QUOTED in (key, keys[at - 1]))
            ):
                break
            elif key == NUMBER:
                # In `project-1.dataset`, the dot is read as part of a number.
                first, *others = self.sql[self.starts[at] : self.ends[at]].split(".")
                parts[-1] += first
                parts += others
            else:
                parts[-1] += self.texts[at]
            self.at += 1
        if not all(parts):
            if self.peek() == "(":
                self.unsupported()
            self.fail("a name")
        return parts

    def words_since(self, first: int) -> tuple[str, ...]:
        """The tokens taken since that one, for a clause that holds no column."""
        pairs = zip(self.keys[first : self.at], self.texts[first : self.at], strict=True)
        return tuple(text if key in (NUMBER, STRING, QUOTED) else key for key, text in pairs)

    def listed(self, read: Callable[[], T]) -> list[T]:
        items = [read()]
        while self.keys[self.at] == ",":
            self.at += 1
            items.append(read())
        return items

    def bracketed(self, read: Callable[[], T]) -> list[T]:
        self.expect("(")
        items = self.listed(read)
        self.expect(")")
        return items

    def skip_to(self, stops: Container[str]) -> None:
        """Moves to the next stop outside brackets, to an unmatched bracket, or to the statement's end."""
        keys, depth = self.keys, 0
        while (key := keys[self.at]) != ";":
            if not depth and (key in stops or key in _CLOSERS):
                return
            if key == BROKEN:
                self.fail()
            depth += (key in _BRACKETS) - (key in _CLOSERS)
            self.at += 1

    def skip_brackets(self, opener: str = "(") -> None:
        self.expect(opener)
        self.skip_to(())
        self.expect(_BRACKETS[opener])

    def skip_hint(self) -> None:
        if self.keys[self.at] == "@" and self.peek(1) in ("{", NUMBER):
            self.at += 1
            if not self.take(NUMBER) or self.take("@"):
                self.skip_brackets("{")
