"""The constants that a variable or an expression can be, where a script's branches leave several."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, TypeAlias

from dataform_catalog.names import fold
from dataform_catalog.sql.types import Type

MAX_OPTIONS = 16


@dataclass(frozen=True, slots=True)
class Struct:
    names: tuple[str, ...]
    """Folded, and empty for a field without one."""
    values: "tuple[Constant, ...]"


class Spelled(str):
    """A date, a fraction or the like, as it is written. Two that differ may still be equal."""

    __slots__ = ()


Constant: TypeAlias = "str | int | bool | Struct | tuple[Constant, ...] | None"
"""A tuple is an array."""
Branch = tuple[object, int]
"""A fork, such as one IF, and which way was taken there."""


class Option(NamedTuple):
    constant: Constant
    branches: frozenset[Branch] = frozenset()
    """Those that lead to it, so that a source and a target that are set together stay together."""


Options = tuple[Option, ...]


def only(constant: Constant) -> Options:
    return (Option(constant),)


def texts_of(options: Options | None) -> list[str]:
    return [constant for constant, _ in options or () if isinstance(constant, str)]


def in_branch(options: Options, branch: Branch) -> Options:
    return tuple(Option(constant, branches | {branch}) for constant, branches in options)


def without_branches(options: Options | None) -> Options | None:
    return options and tuple(Option(constant) for constant, _ in options)


def field_at(options: Options | None, place: int) -> Options | None:
    fields = []
    for struct, branches in options or ():
        if not isinstance(struct, Struct) or place >= len(struct.values):
            return None
        fields.append(Option(struct.values[place], branches))
    return merged(fields) or None


def merged(options: Iterable[Option]) -> Options | None:
    """Each constant once. None when there are too many."""
    found: dict[Constant, frozenset[Branch]] = {}
    for constant, branches in options:
        found[constant] = found.get(constant, branches) & branches
        if len(found) > MAX_OPTIONS:
            return None
    return tuple(Option(*pair) for pair in found.items())


def combinations(choices: Sequence[Options]) -> Iterator[tuple[list[Constant], frozenset[Branch]]]:
    """One option of each, in every way that takes no fork in two directions."""
    for chosen in product(*choices):
        branches = frozenset().union(*(option.branches for option in chosen))
        if len(dict(branches)) == len(branches):
            yield [option.constant for option in chosen], branches


def coerced(constant: Constant, type_: Type | None) -> Constant:
    """A type names a struct's fields by position."""
    if type_ and isinstance(constant, tuple):
        return tuple(coerced(element, type_.element) for element in constant)
    if type_ and isinstance(constant, Struct) and len(type_.types) == len(constant.values):
        return Struct(tuple(map(fold, type_.names)), tuple(map(coerced, constant.values, type_.types)))
    return constant
