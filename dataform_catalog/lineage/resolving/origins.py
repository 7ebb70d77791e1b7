"""Follows values back to the fields of tables.

A walk carries the fields that are wanted of the value it has come to. A pick adds one, a struct that the SQL
builds answers one, and what is left at a table's column is the path below it.
"""

from collections.abc import Iterable, Iterator

from dataform_catalog.lineage.resolving.values import (
    CONSTANT,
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
from dataform_catalog.lineage.shapes import Path, have_same_leaves, is_flat, matched
from dataform_catalog.sql.types import Type

# How the leaves of what is wanted feed those of the target.
_COPIED = 0
"""Each feeds its namesake."""
_ALL = 1
"""Each feeds all."""
_SOME = 2
"""A field was picked by a position that is not known here."""


Origin = tuple[Source | Hole, Path, bool, int, Indirect | None]
"""Where a walk ends, the target's fields, whether each leaf is copied, the kind, and a key's role."""

_State = tuple[Value, Path, int, Path, int, int, Indirect | None]
"""A value, the fields wanted of it, and how many of those the SQL picks: the rest only pair fields whose
names differ. Then the target's fields, how they are fed, the greatest kind so far, and a key's role."""


class Origins:
    def __init__(self) -> None:
        self._of_whole: dict[Value, list[Origin]] = {}

    def of(self, value: Value, kind: int) -> list[Origin]:
        """Where each part of a written value comes from."""
        if type(value) is Source:
            return [(value, (), not is_flat(value.type), kind or value.kind, None)]
        return self._walk((value, (), 0, (), _COPIED, kind, None))

    def _walk(self, start: _State) -> list[Origin]:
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
                    kind = kind or TRANSFORMATION
                end = value.below(wanted) if wanted else value
                found.append((end, target, mode == _COPIED and not is_flat(end.type), kind, role))
            elif target and mode == _ALL and not wanted:
                found += self._feeding_all(value, target, kind, role)
            elif type(value) is Value or type(value) is Key:
                if not role and type(value) is Key:
                    role = value.role
                for inner in value.inputs:
                    if type(inner) is Source:
                        found.append((inner, target, False, kind or inner.kind, role))
                    elif inner is not CONSTANT:
                        pending.append((inner, (), 0, target, _ALL, kind, role))
            elif type(value) is Pick:
                pending.append((value.inputs[0], (value.name, *wanted), picks + 1, target, mode, kind, role))
            elif isinstance(value, Choice):
                pending += _options(value, wanted, picks, target, mode, kind, role)
            elif wanted and isinstance(value, Row | OpenTable):
                part, kind = value.field(wanted[0]), kind if picks else kind or TRANSFORMATION
                pending.append((part, wanted[1:], picks and picks - 1, target, mode, kind, role))
            elif isinstance(value, Row):
                pending += _fields(value, target, mode, kind or TRANSFORMATION, role)
            elif isinstance(value, Hole):
                found.append((value, (), False, 0, None))
            else:
                pending += [(inner, wanted, picks, target, mode, kind, role) for inner in value.inputs]
        return found

    def _feeding_all(self, value: Value, target: Path, kind: int, role: Indirect | None) -> list[Origin]:
        """Many fields of a struct can share one input, such as a window's keys, so it is followed once."""
        if value not in self._of_whole:
            self._of_whole[value] = list(dict.fromkeys(self._walk((value, (), 0, (), _ALL, 0, None))))
        return [
            (end, target, False, max(kind, own_kind), role or own_role)
            for end, _, _, own_kind, own_role in self._of_whole[value]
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


def sources(values: Iterable[Value]) -> set[Source | OpenTable]:
    """The fields that feed any of them, and the tables whose unknown columns do."""
    found: set[Source | OpenTable] = set()
    seen: set[Value] = set()
    picked: set[tuple[Value, Path]] = set()
    pending = list(values)
    for whole in pending:
        if type(whole) is Source or type(whole) is OpenTable:
            found.add(whole)
            continue
        if whole in seen:
            continue
        seen.add(whole)
        if type(whole) is not Pick:
            pending += whole.inputs
        else:
            parts: list[tuple[Value, Path]] = [(whole.inputs[0], (whole.name,))]
            for part in parts:
                value, wanted = part
                if not wanted:
                    pending.append(value)
                elif type(value) is Source:
                    found.add(value.below(wanted))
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
