"""Splits a script into statements and the blocks that hold them, from its tokens alone.

sqlglot gives up on most procedural syntax, and silently drops what follows an ELSE.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from dataform_catalog.sql.tokens import MAX_DEPTH, TOO_DEEP, SqlError, Tokens


@dataclass(slots=True)
class Span:
    """A simple statement, or a routine's whole definition. `end` is the index after its last token."""

    start: int
    end: int


@dataclass(slots=True)
class Block:
    kind: str
    """BEGIN, IF, CASE, LOOP, WHILE, REPEAT or FOR."""
    start: int
    conditions: list[int] = field(default_factory=list)
    """Where each starts. For FOR, where its variable is."""
    bodies: list[list[Node]] = field(default_factory=list)
    """One for each branch. A second body of BEGIN is its exception handler."""
    has_else: bool = False
    closed: bool = False


Node: TypeAlias = Span | Block
_OPENERS = frozenset({"BEGIN", "IF", "CASE", "LOOP", "WHILE", "REPEAT", "FOR"})
_DIVIDERS = {
    "BEGIN": ("EXCEPTION",),
    "IF": ("ELSEIF", "ELSE"),
    "CASE": ("WHEN", "ELSE"),
    "REPEAT": ("UNTIL",),
}


def split(stream: Tokens) -> list[Node]:
    """Raises SqlError only for blocks that nest too deep."""
    return _Splitter(stream).body(None, 0)


def spans(nodes: list[Node]) -> Iterator[Span]:
    for node in nodes:
        if isinstance(node, Span):
            yield node
        else:
            for body in node.bodies:
                yield from spans(body)


class _Splitter:
    def __init__(self, stream: Tokens) -> None:
        self.stream = stream
        self.keys = stream.keys
        self.at = 0

    def body(self, kind: str | None, depth: int) -> list[Node]:
        if depth > MAX_DEPTH:
            raise SqlError(TOO_DEEP, self.at)
        keys = self.keys
        nodes: list[Node] = []
        while self.at < len(keys):
            key = keys[self.at]
            if key == ";":
                self.at += 1
            elif kind and (key == "END" or key in _DIVIDERS.get(kind, ())):
                break
            elif keys[self.at + 1] == ":" and keys[self.at + 2] in _OPENERS:
                self.at += 2
            elif key in _OPENERS and not self._begins_transaction():
                nodes.append(self._block(key, depth + 1))
            else:
                nodes.append(self._statement(depth))
        return nodes

    def _begins_transaction(self) -> bool:
        if self.keys[self.at] != "BEGIN":
            return False
        return self.keys[self.at + 1] in ("TRANSACTION", ";") and not self.stream.ends_text(self.at + 1)

    def _statement(self, depth: int) -> Span:
        keys, start = self.keys, self.at
        end = keys.index(";", start)
        if keys[start] == "CREATE" and "PROCEDURE" in keys[start + 1 : min(start + 5, end)]:
            self._skip_to(("BEGIN",))
            if keys[self.at] == "BEGIN":
                self._block("BEGIN", depth + 1)
                end = self.at
        self.at = end
        return Span(start, end)

    def _block(self, kind: str, depth: int) -> Block:
        block = Block(kind, self.at)
        self.at += 1
        if kind == "CASE":
            self._case_subject(block)
        elif kind in ("IF", "WHILE", "FOR"):
            self._condition(block, "THEN" if kind == "IF" else "DO")
        while True:
            block.bodies.append(self.body(kind, depth))
            if self.at == len(self.keys):
                return block
            key = self.keys[self.at]
            self.at += 1
            if key == "UNTIL":
                self._condition(block, "END")
            if key in ("END", "UNTIL"):
                self._close(block)
                return block
            if key == "ELSE":
                block.has_else = True
            else:
                self._condition(Block(kind, 0) if key == "EXCEPTION" else block, "THEN")

    def _case_subject(self, block: Block) -> None:
        if self.keys[self.at] == "WHEN":
            self.at += 1
        else:
            self._condition(block, "WHEN")
        self._condition(block, "THEN")

    def _close(self, block: Block) -> None:
        keys = self.keys
        block.closed = block.kind == "BEGIN" or keys[self.at] == block.kind
        self.at += keys[self.at] in _OPENERS and keys[self.at] != "BEGIN"
        if keys[self.at] != ";" and keys[self.at + 1] == ";":
            self.at += 1  # The block's label.

    def _condition(self, block: Block, closer: str) -> None:
        block.conditions.append(self.at)
        self._skip_to((closer,))
        self.at += self.keys[self.at] == closer

    def _skip_to(self, stops: tuple[str, ...]) -> None:
        keys, depth = self.keys, 0
        while (key := keys[self.at]) != ";":
            if keys[self.at - 1] != ".":
                if depth <= 0 and key in stops:
                    return
                depth += (key in ("(", "CASE")) - (key in (")", "END"))
            self.at += 1
