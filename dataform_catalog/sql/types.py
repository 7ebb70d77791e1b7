"""Reads the fields and elements out of GoogleSQL type names."""

import re
from functools import lru_cache
from typing import NamedTuple

PLAIN = ""
"""A type that is not known, but certainly holds no struct. None is a type that could be anything."""

_DELIMITERS = re.compile(r"`[^`]*`|[<>(),]")
_NAMED = re.compile(r"\s*(?:`([^`]*)`\s*|([^\s<(]+)\s+(?=\w))(.*?)\s*$", re.DOTALL)


def may_be_struct(type_: str | None) -> bool:
    return type_ is None or type_[:6].upper() in ("STRUCT", "RECORD")


def element_type(type_: str | None) -> str | None:
    if type_ and type_[:6].upper() == "ARRAY<":
        return type_[6:-1].strip()
    return None if may_be_struct(type_) or type_ == "ARRAY" else PLAIN


@lru_cache(maxsize=4096)
def struct_fields(type_: str | None) -> tuple[tuple[str | None, str], ...] | None:
    """None unless the type spells out a struct."""
    if not type_ or type_[:7].upper() != "STRUCT<":
        return None
    parts, depth, start = [], 0, 7
    for delimiter in _DELIMITERS.finditer(type_, start):
        mark = delimiter[0]
        depth += (mark in ("<", "(")) - (mark in (">", ")"))
        if depth < 0 or (not depth and mark == ","):
            parts.append(type_[start : delimiter.start()])
            start = delimiter.end()
    return tuple(_field(part) for part in parts if part.strip())


def _field(text: str) -> tuple[str | None, str]:
    named = _NAMED.match(text)
    return (named[1] or named[2], named[3]) if named else (None, text.strip())


class Column(NamedTuple):
    name: str
    type: str | None = None
