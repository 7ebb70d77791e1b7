"""What the names of a script hold as it runs: variables, parameters, temp tables and temp functions."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import NamedTuple

from dataform_catalog.lineage.resolving.merging import by_name, by_position, either, retyped
from dataform_catalog.lineage.resolving.options import Option, Options, coerced, merged
from dataform_catalog.lineage.resolving.values import CONSTANT, Row, Value
from dataform_catalog.sql.types import Type

_TEMP = "temp "


class Binding(NamedTuple):
    value: Value
    rows: Value = CONSTANT
    """Leads to the tables that were read to compute it."""
    options: Options | None = None
    """All that it can hold, when they are all constants."""

    def typed(self, type_: Type | None) -> "Binding":
        """As a variable or parameter of that type takes it."""
        options = self.options and tuple(Option(coerced(one, type_), ways) for one, ways in self.options)
        return Binding(retyped(self.value, type_), self.rows, options)


class Rebinding(NamedTuple):
    key: str
    old: Binding | None
    new: Binding | None


class Temp(NamedTuple):
    """A temp table's name."""

    key: str

    @classmethod
    def named(cls, parts: list[str]) -> "Temp":
        return cls(_TEMP + parts[-1].rpartition(".")[2].lower())


class Variables:
    def __init__(self) -> None:
        self.bindings: dict[str, Binding] = {}
        """By folded name: `x`, `@parameter`, `@@system`, `function()` and the keys of temp tables."""
        self.history: list[Rebinding] = []
        self.temps: set[str] = set()

    def bind(self, key: str, binding: Binding | None) -> None:
        """None ends the name."""
        self.history.append(Rebinding(key, self.bindings.get(key), binding))
        if binding:
            self.bindings[key] = binding
        else:
            self.bindings.pop(key, None)
        if is_temp(key):
            self.temps.add(key)

    @contextmanager
    def frame(self, shares_session: bool) -> Iterator[None]:
        """For a routine's body. A procedure shares temp tables, temp functions and system variables."""
        outer, start = self.bindings, len(self.history)
        self.bindings = {key: one for key, one in outer.items() if _is_shared(key)} if shares_session else {}
        try:
            yield
        finally:
            changes = [change for change in self.history[start:] if shares_session and _is_shared(change.key)]
            self.bindings = outer
            del self.history[start:]
            for change in changes:
                self.bind(change.key, change.new)


def _is_shared(key: str) -> bool:
    return key.startswith((_TEMP, "@@")) or key.endswith("()")


def function_key(name: str) -> str:
    """Of a temp function, among a script's variables."""
    return f"{name.lower()}()"


def is_temp(key: str) -> bool:
    return key.startswith(_TEMP)


def any_of(key: str, bindings: list[Binding]) -> Binding:
    """What a name holds where several paths through the script meet."""
    values = list(dict.fromkeys(binding.value for binding in bindings))
    tables = [value for value in values if isinstance(value, Row)] if is_temp(key) else []
    if len(tables) < 2:
        value = either(values)
    elif all(table.names == tables[0].names for table in tables):
        value = by_position(tables)
    else:
        value = by_name(tables, "FULL")
    rows = Value([binding.rows for binding in bindings])
    options = [binding.options or () for binding in bindings]
    return Binding(value, rows, merged(chain(*options)) if all(options) else None)
