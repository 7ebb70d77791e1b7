"""GoogleSQL types as values."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

from dataform_catalog.sql.cursor import Cursor
from dataform_catalog.sql.tokens import NOT_NAMES, QUOTED, STRING, SqlError, Tokens

_ALIASES = {
    **dict.fromkeys(("INT", "SMALLINT", "INTEGER", "BIGINT", "TINYINT", "BYTEINT"), "INT64"),
    "DECIMAL": "NUMERIC",
    "BIGDECIMAL": "BIGNUMERIC",
    "BOOLEAN": "BOOL",
    "RECORD": "STRUCT",
    "TABLE": "STRUCT",
}
_PLAIN = "_"


class StructField(NamedTuple):
    name: str | None
    type: Type | None
    """None when it could be anything."""


@dataclass(frozen=True, eq=False)
class Type:
    """It prints as BigQuery prints it, without lengths, collations, constraints and options.

    What is only partly known prints as in `STRUCT<a ?, b _, ...>`, which `parse_type` reads back.
    """

    name: str
    """Such as INT64, ARRAY or STRUCT."""
    element: Type | None = None
    """Of an ARRAY or a RANGE. None too when it is not known."""
    fields: tuple[StructField, ...] | None = None
    """Of a STRUCT. None too when they are not known."""
    complete: bool = True
    """False for a struct that may have more fields than these, at unknown positions."""
    is_certain: bool = field(init=False, repr=False)
    """Whether every part of it is known, so that its text is a GoogleSQL type."""
    is_flat: bool = field(init=False, repr=False)
    """Whether it certainly holds no struct."""
    _hash: int = field(init=False, repr=False)

    def __post_init__(self) -> None:
        # Worked out once from the parts', since types share parts and can have thousands.
        if self.name == "STRUCT":
            parts = [None] if self.fields is None else [type_ for _, type_ in self.fields]
        else:
            parts = [self.element] if self.name in ("ARRAY", "RANGE") else []
        is_certain = (
            self.name not in (_PLAIN, "NULL") and self.complete and all(p and p.is_certain for p in parts)
        )
        is_flat = (
            bool(self.element and self.element.is_flat) if self.name == "ARRAY" else self.name != "STRUCT"
        )
        vars(self).update(is_certain=is_certain, is_flat=is_flat, _hash=hash(self._parts()))

    def _parts(self) -> tuple[object, ...]:
        return self.name, self.element, self.fields, self.complete

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if self is other:
            return True
        return isinstance(other, Type) and self._hash == other._hash and self._parts() == other._parts()

    def __reduce__(self) -> tuple[object, ...]:
        return Type, self._parts()  # Another process hashes strings differently.

    @property
    def core(self) -> Type | None:
        """Itself, or an array's element."""
        return self.element and self.element.core if self.name == "ARRAY" else self

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Of its fields. One without a name of its own has the one that BigQuery stores it under."""
        names: dict[str, str] = {}
        for place, (name, _) in enumerate(self.fields or (), start=1):
            while not name or name.lower() in names:
                name = f"{name or ''}_field_{place}"
            names[name.lower()] = name
        return tuple(names.values())

    @cached_property
    def types(self) -> tuple[Type | None, ...]:
        return tuple(type_ for _, type_ in self.fields or ())

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name.lower(): place for place, name in enumerate(self.names)}

    def find(self, name: str) -> int | None:
        """The position of a field among those that are known."""
        return self._places.get(name.lower())

    def lacks(self, name: str) -> bool:
        """Whether it certainly has no such field. A name below JSON is a key, which any value may have."""
        if self.fields is None:
            return self.is_certain and self.name != "JSON"
        return self.complete and self.find(name) is None

    @cached_property
    def size(self) -> int:
        """How many fields it has at any depth, and one for itself."""
        return 1 + sum(type_.size if type_ else 1 for type_ in (self.core or self).types)

    @cached_property
    def depth(self) -> int:
        return max((1 + (type_.depth if type_ else 0) for type_ in (self.core or self).types), default=0)

    @cached_property
    def outline(self) -> tuple[object, ...] | None:
        """Equal for types whose leaves have the same names in the same order. None if some are not known."""
        core = self.core
        if not core or core.is_flat:
            return () if core else None
        parts = [type_ and type_.outline for type_ in core.types]
        is_whole = core.fields is not None and core.complete and None not in parts
        return tuple(zip(core._places, parts, strict=True)) if is_whole else None

    def __str__(self) -> str:
        if self.fields is None:
            return f"{self.name}<{self.element}>" if self.element else self.name
        fields = [
            f"{_quoted(name)} {type_ or '?'}" if name else f"{type_ or '?'}" for name, type_ in self.fields
        ]
        return f"STRUCT<{', '.join(fields if self.complete else [*fields, '...'])}>"


PLAIN = Type(_PLAIN)
"""A type that is not known, but certainly holds no struct."""
NULL_TYPE = Type("NULL")
"""That of a NULL, which takes the type of what it stands beside."""


class Column(NamedTuple):
    name: str
    type: Type | None = None


def _quoted(name: str) -> str:
    return name if name.isidentifier() and name.upper() not in NOT_NAMES else f"`{name}`"


@lru_cache(maxsize=4096)
def parse_type(text: str | None) -> Type | None:
    """The type that a schema spells out. None when the text is none."""
    cursor = Cursor(Tokens([text or ""]))
    try:
        type_ = read_type(cursor)
    except (SqlError, RecursionError):
        return None
    return type_ if cursor.peek() == ";" else None


def read_type(cursor: Cursor) -> Type:
    name = cursor.peek()
    word = cursor.word()
    if name == QUOTED:
        name = word.upper()
    name = _ALIASES.get(name, name)
    if cursor.peek() == ".":
        cursor.unsupported()  # A protocol buffer or an enum.
    if cursor.take("<>") or cursor.take_all("<", ">"):
        return Type(name, fields=())
    if not cursor.take("<"):
        if cursor.peek() == "(":
            cursor.skip_brackets()
        cursor.take_all("COLLATE", STRING)
        return _simple(name)
    cursor.descend()
    fields = []
    while not (is_open := cursor.take_all(".", ".", ".")):
        fields.append(_read_field(cursor))
        if not cursor.take(","):
            break
    cursor.depth -= 1
    if cursor.peek() == ">=":
        cursor.unsupported()
    cursor.expect(">")
    cursor.take_all("COLLATE", STRING)
    if name == "STRUCT" or not fields:
        return Type("STRUCT", fields=tuple(fields), complete=not is_open)
    return Type(name, fields[0].type)


@lru_cache(maxsize=256)
def _simple(name: str) -> Type:
    return PLAIN if name == _PLAIN else Type(name)


def _read_field(cursor: Cursor) -> StructField:
    is_named = cursor.peek(1) not in (",", ">", "<", "<>", "(", ".", "NOT", "COLLATE", "OPTIONS")
    member = StructField(cursor.word() if is_named else None, None if cursor.take("?") else read_type(cursor))
    if cursor.peek() in ("NOT", "COLLATE", "OPTIONS", "DEFAULT"):
        cursor.skip_to((",", ">"))
    return member
