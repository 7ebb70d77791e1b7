"""Follows values back to the fields of tables.

A walk carries the fields that are wanted of the value it has come to. A pick adds one, a struct that the SQL
builds answers one, and what is left at a table's column is the path below it.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from dataform_catalog.lineage.resolving.values import (
    HIDDEN,
    TRANSFORMATION,
    Choice,
    Hole,
    Key,
    Namesakes,
    OpenTable,
    Ordered,
    Pick,
    Rest,
    Row,
    Source,
    Value,
)
from dataform_catalog.lineage.result import Indirect
from dataform_catalog.lineage.shapes import Path, follow, have_same_leaves, is_flat, matched
from dataform_catalog.sql.types import Type

# How the leaves of what is wanted feed those of the target.
_COPIED = 0
"""Each feeds its namesake."""
_ALL = 1
"""Each feeds all."""
_SOME = 2
"""A field was picked by a position that is not known here."""


class Origin(NamedTuple):
    end: Source | Hole
    source: Path
    target: Path
    copies: bool
    kind: int
    role: Indirect | None


_State = tuple[Value, Path, int, Path, int, int, Indirect | None]
"""A value, the fields wanted of it, and how many of those the SQL picks: the rest only pair fields whose
names differ. Then the target's fields, how they are fed, the greatest kind so far, and a key's role."""


class Origins:
    def __init__(self) -> None:
        self._of_whole: dict[Value, Iterable[Origin]] = {}

    def of(self, value: Value, kind: int) -> Iterable[Origin]:
        """Where each part of a written value comes from."""
        if type(value) is Source:
            return (Origin(value, (), (), not is_flat(value.type), kind, None),)
        return self._walk((value, (), 0, (), _COPIED, kind, None))

    def _walk(self, start: _State) -> Iterable[Origin]:
        found: list[Origin] = []
        pending, seen = [start], set()
        for state in pending:
            if state in seen:
                continue
            seen.add(state)
            value, wanted, picks, target, mode, kind, role = state
            if value.kind > kind:
                kind = value.kind
            if type(value) is Source:
                if picks or mode == _SOME:
                    kind = max(kind, TRANSFORMATION)
                path, type_ = follow(value.type, wanted) if wanted else ((), value.type)
                found.append(Origin(value, path, target, mode == _COPIED and not is_flat(type_), kind, role))
            elif target and mode == _ALL and not wanted:
                found.extend(self._feeding_all(value, target, kind, role))
            elif type(value) is Value or type(value) is Key:
                if not role and type(value) is Key:
                    role = value.role
                pending += [(inner, (), 0, target, _ALL, kind, role) for inner in value.inputs]
            elif type(value) is Pick:
                pending.append((value.inputs[0], (value.name, *wanted), picks + 1, target, mode, kind, role))
            elif isinstance(value, Choice):
                pending += _options(value, wanted, picks, target, mode, kind, role)
            elif wanted and isinstance(value, Row | OpenTable):
                kind = kind if picks else max(kind, TRANSFORMATION)
                pending.append(
                    (value.field(wanted[0]), wanted[1:], max(picks - 1, 0), target, mode, kind, role)
                )
            elif isinstance(value, Row):
                pending += _fields(value, target, mode, max(kind, TRANSFORMATION), role)
            elif isinstance(value, Hole):
                found.append(Origin(value, (), (), False, 0, None))
            else:
                pending += [(inner, wanted, picks, target, mode, kind, role) for inner in value.inputs]
        return dict.fromkeys(found)

    def _feeding_all(self, value: Value, target: Path, kind: int, role: Indirect | None) -> list[Origin]:
        """Many fields of a struct can share one input, such as a window's keys, so it is followed once."""
        if value not in self._of_whole:
            self._of_whole[value] = self._walk((value, (), 0, (), _ALL, 0, None))
        return [
            Origin(origin.end, origin.source, target, False, max(kind, origin.kind), role or origin.role)
            for origin in self._of_whole[value]
        ]


def _fields(row: Row, target: Path, mode: int, kind: int, role: Indirect | None) -> list[_State]:
    if mode != _COPIED or not row.type:
        kind = max(kind, HIDDEN) if mode == _SOME else kind
        return [(value, (), 0, target, _ALL, kind, role) for value in row.values]
    parts = [(value, (*target, name)) for name, (_, value) in zip(row.type.names, row.known, strict=True)]
    parts += [(rest, target) for rest in row.rests]
    return [(value, (), 0, path, _COPIED, kind, role) for value, path in parts]


def _options(
    choice: Choice, wanted: Path, picks: int, target: Path, mode: int, kind: int, role: Indirect | None
) -> Iterator[_State]:
    if type(choice) is not Ordered or not (picks or mode == _SOME):
        for key in choice.keys:
            yield key, (), 0, target, _ALL, kind, role
    for option in choice.options:
        if (not wanted and mode != _COPIED) or _has_same_names(choice, option):
            yield option, wanted, picks, target, mode, kind, role
            continue
        path, ours, theirs = _translated(choice, option, wanted)
        if len(path) < len(wanted):
            yield (
                option,
                path,
                min(picks, len(path)),
                target,
                _SOME if len(path) < picks else _ALL,
                kind,
                role,
            )
        elif mode != _COPIED:
            yield option, path, picks, target, mode, kind, role
        else:
            for our_path, their_path, how in _pairs(ours, theirs):
                yield option, path + their_path, picks, target + our_path, how, kind, role


def _has_same_names(choice: Choice, option: Value) -> bool:
    return option.origin is choice.origin or have_same_leaves(choice.type, option.type)


def _translated(choice: Choice, option: Value, wanted: Path) -> tuple[Path, Type | None, Type | None]:
    """The option's names for the wanted fields, as far as their positions are known, and both types there."""
    if type(choice) is Namesakes:
        return wanted[:1], None, None
    path, ours, theirs = [], choice.type, option.type
    for name in wanted:
        structs = matched(ours, theirs)
        if not structs or (place := structs[0].find(name)) is None:
            break
        path.append(structs[1].names[place])
        ours, theirs = structs[0].types[place], structs[1].types[place]
    return tuple(path), ours, theirs


def _pairs(ours: Type | None, theirs: Type | None) -> Iterator[tuple[Path, Path, int]]:
    """The largest parts that stand in the same position and have the same leaves."""
    if have_same_leaves(ours, theirs):
        yield (), (), _COPIED
    elif structs := matched(ours, theirs):
        one, other = structs
        for name, own, their_name, their in zip(one.names, one.types, other.names, other.types, strict=True):
            for our_path, their_path, how in _pairs(own, their):
                yield (name, *our_path), (their_name, *their_path), how
    else:
        yield (), (), _ALL


def sources(values: Iterable[Value]) -> set[tuple[Source | OpenTable, Path]]:
    """The fields that feed any of them, and the tables whose unknown columns do."""
    found: set[tuple[Source | OpenTable, Path]] = set()
    seen: set[Value] = set()
    picked: set[tuple[Value, Path]] = set()
    pending = list(values)
    for whole in pending:
        if whole in seen:
            continue
        seen.add(whole)
        if type(whole) is Source or type(whole) is OpenTable:
            found.add((whole, ()))
        elif type(whole) is not Pick:
            pending += whole.inputs
        else:
            parts: list[tuple[Value, Path]] = [(whole.inputs[0], (whole.name,))]
            for part in parts:
                value, wanted = part
                if not wanted:
                    pending.append(value)
                elif type(value) is Source:
                    found.add((value, follow(value.type, wanted)[0]))
                elif part not in picked:
                    picked.add(part)
                    parts += _suppliers(value, wanted)
    return found


def _suppliers(value: Value, wanted: Path) -> list[tuple[Value, Path]]:
    if type(value) is Pick:
        return [(value.inputs[0], (value.name, *wanted))]
    if isinstance(value, Row | OpenTable):
        return [(value.field(wanted[0]), wanted[1:])]
    if not isinstance(value, Choice):
        return [(inner, wanted if type(value) is Rest else ()) for inner in value.inputs]
    keys: list[tuple[Value, Path]] = [(key, ()) for key in value.keys if type(value) is not Ordered]
    return keys + [
        (option, wanted if _has_same_names(value, option) else _translated(value, option, wanted)[0])
        for option in value.options
    ]
