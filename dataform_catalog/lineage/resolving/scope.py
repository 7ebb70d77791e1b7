"""The names that a clause can see."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from dataform_catalog.lineage.resolving.values import AMBIGUOUS, Relation, Rest, Row, Value
from dataform_catalog.names import fold
from dataform_catalog.sql.syntax import Query, Window
from dataform_catalog.sql.tokens import SqlError

PSEUDO_COLUMNS = frozenset(
    {"_table_suffix", "_partitiontime", "_partitiondate", "_file_name", "_change_type", "_change_timestamp"}
    | {"_change_is_for_update", "_change_sequence_number"}
    | {"current_date", "current_datetime", "current_time", "current_timestamp"}
)
MAX_COLUMNS = 100_000
"""Ten times what BigQuery allows in a table. Stars that double at each step would otherwise never end."""


@dataclass(slots=True)
class Cte:
    query: Query
    scope: Scope
    relation: Relation | None = None
    rows: Value | None = None
    """Set as soon as it is being resolved."""


class Scope:
    """Grows in place as a FROM clause is read, so that a long chain of joins costs linear time."""

    __slots__ = (
        "_merged",
        "aliases",
        "columns",
        "ctes",
        "elements",
        "parent",
        "parts",
        "ranges",
        "rests",
        "seen",
        "value",
        "wildcards",
        "windows",
    )

    def __init__(self, parent: Scope | None) -> None:
        self.parent = parent
        self.ranges: dict[str, Value] = {}
        """Table aliases, which win over columns. Also select aliases and lambda parameters."""
        self.aliases: dict[str, Value] | None = None
        """Those of the select list, in the clauses that see them."""
        self.columns: dict[str, Value] = {}
        self.parts: list[Row] = []
        self.rests: list[Rest] = []
        self.value: Value | None = None
        """Set while it holds a single value table."""
        self.wildcards = 0
        """How many of its tables are wildcards, each with a _TABLE_SUFFIX of its own."""
        self.ctes: dict[str, Cte] | None = None
        self.windows: dict[str, Window] | None = None
        self.elements: list[tuple[Value, str | None]] = []
        """What its UNNESTs give, with their aliases."""
        self.seen: set[str] | None = None
        """When set, collects the columns that are named."""
        self._merged: list[tuple[list[str], list[Value], int]] | None = None

    @classmethod
    def of(cls, parent: Scope | None, relation: Relation, alias: str | None = None) -> Scope:
        scope = cls(parent)
        scope.add(relation, alias)
        return scope

    def add(self, relation: Relation, alias: str | None = None) -> None:
        row, value = relation
        if alias:
            self.ranges[alias.lower()] = value or row
            if value and row.values and row.values[0] is value:
                row = Row([alias], [value])
        if not self.parts:
            self.columns, self.value = row.index, value
        else:
            if len(self.parts) == 1:
                self.columns, self.value = dict(self.columns), None
            columns, index = self.columns, row.index
            clashes = columns.keys() & index.keys()
            columns.update(index)
            columns.update(dict.fromkeys(clashes, AMBIGUOUS))
        self.parts.append(row)
        self.rests += row.rests

    def merge(self, names: list[str], values: list[Value]) -> None:
        """JOIN USING: these come first, in place of the columns of the same names."""
        self._merged = self._merged or []
        self._merged.append((names, values, len(self.parts)))
        self.columns.update(zip(map(fold, names), values, strict=True))
        for key in map(fold, names):
            if key in self.ranges and not isinstance(self.ranges[key].bare, Row):
                del self.ranges[key]

    def star(self) -> Row:
        if len(self.parts) == 1:
            return self.parts[0]
        names: list[str | None] = []
        values: list[Value] = []
        hidden_in: dict[str, int] = {}
        for merged_names, merged_values, parts in reversed(self._merged or ()):
            for name, value in zip(merged_names, merged_values, strict=True):
                if fold(name) not in hidden_in:
                    hidden_in[fold(name)] = parts
                    names.append(name)
                    values.append(value)
        for place, row in enumerate(self.parts):
            keys = hidden_in if row.rests else hidden_in.keys() & row.index.keys()
            hidden = frozenset(key for key in keys if place < hidden_in[key])
            shown = row.without(hidden) if hidden else row
            names += shown.names
            values += shown.values
            check_width(values)
        return Row.of(names, values, self.parts)

    def relation(self) -> Relation:
        return Relation(self.star(), self.value)

    def levels(self) -> Iterator[Scope]:
        """Itself, then those around it."""
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent

    def find_cte(self, key: str) -> Cte | None:
        return next((level.ctes[key] for level in self.levels() if level.ctes and key in level.ctes), None)

    def has(self, key: str) -> bool:
        return any(key in level.ranges or key in level.columns for level in self.levels())

    def may_hide(self, key: str) -> bool:
        """Whether the start of a path could mean a column other than what the name is found to mean."""
        level: Scope | None = self
        while level:
            if key in level.ranges:
                outer = level.parent if level.aliases else None
                return bool(outer and (outer.rests or outer.has(key)))
            if key in level.columns:
                return False
            if level.rests:
                return True
            level = level.parent
        return False


def check_width(values: list[Value]) -> None:
    if len(values) > MAX_COLUMNS:
        raise SqlError(f"it gives more than {MAX_COLUMNS:,} columns")
