"""Follows values back to the fields of tables.

A walk carries the fields that are wanted of the value it has come to. A pick adds one, a struct that the SQL
builds answers one, and what is left at a table's column is the path below it.

There are two walks. `Origins` tells how each field of one written value is fed, which edges need. `sources`
tells only what is read, so it can take all of a script's filters and names in one pass.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from dataform_catalog.lineage.resolving.values import (
    CONSTANT,
    HIDDEN,
    IDENTITY,
    MOVED,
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


class Origin(NamedTuple):
    """Where a walk ends. The rest is as in a FieldPath."""

    end: Source | Hole
    target: Path = ()
    copies: bool = False
    kind: int = IDENTITY
    role: Indirect | None = None


class _Step(NamedTuple):
    value: Value
    wanted: Path
    """The field of the value that is asked for. Empty for all of it."""
    picks: int
    """How many of those names the SQL picks. The rest only pair fields whose names differ."""
    target: Path
    """The field of the written column that it feeds."""
    feeds: int
    kind: int
    """The greatest so far."""
    role: Indirect | None
    """Of the first key on the way."""

    def to(self, value: Value, wanted: Path, picks: int) -> "_Step":
        return _Step(value, wanted, picks, self.target, self.feeds, self.kind, self.role)

    def to_all_of(self, value: Value) -> "_Step":
        return _Step(value, (), 0, self.target, _ALL, self.kind, self.role)


class Origins:
    def __init__(self) -> None:
        self._of_whole: dict[Value, list[Origin]] = {}

    def of(self, value: Value, kind: int) -> list[Origin]:
        """Where each part of a written value comes from."""
        if type(value) is Source:
            return [Origin(value, (), not is_flat(value.type), max(kind, value.kind))]
        return self._walk(_Step(value, (), 0, (), _COPIED, kind, None))

    def _walk(self, start: _Step) -> list[Origin]:
        found: list[Origin] = []
        pending, seen = [start], set()
        for step in pending:
            if step in seen:
                continue
            seen.add(step)
            value = step.value
            if type(value) is Source:
                found.append(_at_source(step, value))
            elif step.target and step.feeds == _ALL and not step.wanted:
                found += self._feeding_all(step)
            elif isinstance(value, Hole) and not (step.wanted and isinstance(value, OpenTable)):
                found.append(Origin(value))
            else:
                pending += _steps_after(step)
        return found

    def _feeding_all(self, step: _Step) -> list[Origin]:
        """Many fields of a struct can share one input, such as a window's keys, so it is followed once."""
        value = step.value
        if value not in self._of_whole:
            origins = self._walk(_Step(value, (), 0, (), _ALL, IDENTITY, None))
            self._of_whole[value] = list(dict.fromkeys(origins))
        return [
            Origin(own.end, step.target, False, max(step.kind, own.kind), step.role or own.role)
            for own in self._of_whole[value]
        ]


def _at_source(step: _Step, source: Source) -> Origin:
    least = TRANSFORMATION if step.feeds == _SOME else MOVED if step.picks else IDENTITY
    kind = max(step.kind, source.kind, least)
    end = source.below(step.wanted) if step.wanted else source
    return Origin(end, step.target, step.feeds == _COPIED and not is_flat(end.type), kind, step.role)


def _steps_after(step: _Step) -> Iterable[_Step]:
    value, wanted, picks, target, feeds, kind, role = step
    kind = max(kind, value.kind)
    if type(value) is Value or type(value) is Key:
        role = role or (value.role if type(value) is Key else None)
        return [_Step(one, (), 0, target, _ALL, kind, role) for one in value.inputs if one is not CONSTANT]
    if isinstance(value, Row | OpenTable) and not picks:
        kind = kind or MOVED
    if kind != step.kind:
        step = _Step(value, wanted, picks, target, feeds, kind, role)
    if type(value) is Pick:
        return [step.to(value.inputs[0], (value.name, *wanted), picks + 1)]
    if isinstance(value, Choice):
        return _through_choice(step, value)
    if wanted and isinstance(value, Row | OpenTable):
        return [step.to(value.field(wanted[0]), wanted[1:], max(picks - 1, 0))]
    if isinstance(value, Row):
        return _through_whole_row(step, value)
    return [step.to(inner, wanted, picks) for inner in value.inputs]


def _through_whole_row(step: _Step, row: Row) -> list[_Step]:
    if step.feeds == _SOME:
        step = step._replace(kind=max(step.kind, HIDDEN))
    if step.feeds != _COPIED or not row.type:
        return [step.to_all_of(value) for value in row.values]
    named = zip(row.type.names, row.known, strict=True)
    parts = [(value, (*step.target, name)) for name, (_, value) in named]
    parts += [(rest, step.target) for rest in row.rests]
    return [_Step(value, (), 0, target, _COPIED, step.kind, step.role) for value, target in parts]


def _through_choice(step: _Step, choice: Choice) -> Iterator[_Step]:
    if type(choice) is not Ordered or not (step.picks or step.feeds == _SOME):
        yield from map(step.to_all_of, choice.keys)
    is_consumed_whole = not step.wanted and step.feeds != _COPIED
    for option in choice.options:
        if is_consumed_whole or _has_same_names(choice, option):
            yield step.to(option, step.wanted, step.picks)
        else:
            yield from _by_position(step, choice, option)


def _by_position(step: _Step, choice: Choice, option: Value) -> Iterator[_Step]:
    """To an option whose fields have other names than the choice's."""
    path, ours, theirs = _translated(choice, option, step.wanted)
    if len(path) < len(step.wanted):
        feeds = _SOME if len(path) < step.picks else _ALL
        yield step._replace(value=option, wanted=path, picks=min(step.picks, len(path)), feeds=feeds)
    elif step.feeds != _COPIED:
        yield step.to(option, path, step.picks)
    else:
        for our_path, their_path, feeds in _pairs(ours, theirs):
            yield step._replace(
                value=option, wanted=path + their_path, target=step.target + our_path, feeds=feeds
            )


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
            for our_path, their_path, feeds in _pairs(own, their):
                yield (name, *our_path), (their_name, *their_path), feeds
    else:
        yield (), (), _ALL


def sources(values: Iterable[Value]) -> set[Source | OpenTable]:
    """The fields that feed any of them, and the tables whose unknown columns do.

    Unlike `Origins`, it does not say how, and so visits a value once however many of them it feeds.
    """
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
    """`_steps_after`, with only the values and what is wanted of each."""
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
