"""What a script knows at one point: its tables, variables and functions."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from .values import Source, Value, stored


@dataclass(frozen=True)
class Table:
    types: dict
    values: dict
    reads: frozenset

    @classmethod
    def stored(cls, name, types):
        values = {column: stored(name, column, type_) for column, type_ in types.items()}
        return cls(types, values, frozenset([Source(name)]))

    def __or__(self, other):
        values = {name: self.values.get(name, Value()) | value for name, value in other.values.items()}
        return Table(self.types | other.types, self.values | values, self.reads | other.reads)


@dataclass(frozen=True)
class Variable:
    type: Any = None
    value: Value = field(default_factory=Value)
    reads: frozenset = frozenset()
    constant: str | int | None = None

    def __or__(self, other):
        constant = self.constant if self.constant == other.constant else None
        return replace(
            self, value=self.value | other.value, reads=self.reads | other.reads, constant=constant
        )


class Function(NamedTuple):
    declaration: Any
    body: Variable


@dataclass
class State:
    tables: dict
    """A temp table's name has no dot."""
    variables: dict = field(default_factory=dict)
    functions: dict = field(default_factory=dict)

    def copy(self):
        return State(dict(self.tables), dict(self.variables), dict(self.functions))

    def __or__(self, other):
        tables, variables = _either(self.tables, other.tables), _either(self.variables, other.variables)
        return State(tables, variables, self.functions | other.functions)


def _either(one, other):
    return one | {name: one[name] | item if name in one else item for name, item in other.items()}
