"""What the statements of one script share: its tables, temp tables, variables and temp functions."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from dataform_catalog.diagnostics import Code, Span
from dataform_catalog.lineage.resolving.merging import by_name, either
from dataform_catalog.lineage.resolving.values import (
    CONSTANT,
    UNTRACED,
    Hole,
    OpenTable,
    Rest,
    Row,
    Scan,
    Source,
    Value,
)
from dataform_catalog.lineage.result import Schema, Tables
from dataform_catalog.names import ColumnName, TableName
from dataform_catalog.sql.commands import CreateRoutine
from dataform_catalog.sql.places import Places

MAX_TEXTS = 16
"""How many different constant texts a variable can hold after branches."""
_MAX_TEMPLATE_TOKENS = 200_000
"""How much of ANY TYPE functions' bodies is resolved again for their calls, which can nest exponentially."""
_TEMP = "temp "


class Binding(NamedTuple):
    value: Value
    rows: Value = CONSTANT
    """Leads to the tables that were read to compute it."""
    texts: tuple[str, ...] | None = None
    """Every text that it can hold, when they are all constants."""


class Rebinding(NamedTuple):
    key: str
    old: Binding | None
    new: Binding | None


class Temp(NamedTuple):
    """A temp table's name."""

    key: str


class Session:
    def __init__(self, tables: Tables, default_project: str) -> None:
        self._tables = tables
        self._default_project = default_project
        self._found: dict[TableName, tuple[TableName, Schema]] = {}
        self._rows: dict[TableName, Row] = {}
        self._open: dict[TableName, OpenTable] = {}
        self.created: dict[TableName, Schema] = {}
        self.scans: dict[TableName, Scan] = {}
        self.bindings: dict[str, Binding] = {}
        """By folded name: `x`, `@parameter`, `@@system`, `function()` and the keys of temp tables."""
        self.history: list[Rebinding] = []
        self.temps: set[str] = set()
        self.functions: dict[str, CreateRoutine] = {}
        self.template_budget = _MAX_TEMPLATE_TOKENS
        self.places = Places()
        self.place = self.places.of

    def bind(self, key: str, binding: Binding | None) -> None:
        """None ends the name."""
        self.history.append(Rebinding(key, self.bindings.get(key), binding))
        if binding:
            self.bindings[key] = binding
        else:
            self.bindings.pop(key, None)
        if is_temp(key):
            self.temps.add(key)

    def identify(self, parts: list[str], at: Span) -> TableName | Temp | Value:
        """What a table's path means. A value stands for the rows of something that is no table."""
        dotted = ".".join(parts)
        words = dotted.upper().split(".")
        if "INFORMATION_SCHEMA" in words[:-1] or words[-1].endswith(("__TABLES__", "_SUMMARY__")):
            return UNTRACED
        temp = self.temp(parts)
        if words[0] == "_SESSION" or (len(words) == 1 and temp.key in self.bindings):
            return temp if temp.key in self.bindings else self._not_found(dotted, at)
        if len(words) == 2 and ":" in dotted:
            dotted = dotted.replace(":", ".")
        for count, variable in ((1, "@@dataset_id"), (2, "@@dataset_project_id")):
            if dotted.count(".") == count - 1 and (default := self.bindings.get(variable)):
                if not default.texts or len(default.texts) > 1:
                    return self._unknown_default(variable, at)
                dotted = f"{default.texts[0]}.{dotted}"
        try:
            name = TableName.parse(dotted, self._default_project)
        except ValueError:
            return self._not_found(dotted, at)
        if "." in name.project and ":" not in name.project:
            return self._not_found(dotted, at)
        return self.look_up(name)[0]

    @staticmethod
    def temp(parts: list[str]) -> Temp:
        return Temp(_TEMP + parts[-1].rpartition(".")[2].lower())

    def _not_found(self, dotted: str, at: Span) -> Hole:
        message = (
            f"{self.places.mention(dotted, at)} is no CTE, no temp table that the script creates, and no "
            "name of the form [project.]dataset.table. Qualify it, or use ref()."
        )
        return Hole(Code.TABLE_NOT_FOUND, message)

    def _unknown_default(self, variable: str, at: Span) -> Hole:
        message = (
            f"The table at {self.place(at)} depends on {variable}, which is not set to one constant. "
            "Write the table's whole name."
        )
        return Hole(Code.UNRESOLVED_PARAMETER, message)

    def look_up(self, name: TableName) -> tuple[TableName, Schema]:
        if name not in self._found:
            found = self._found[name] = self._tables.look_up(name)
            self._found.setdefault(found[0], found)
        return self._found[name]

    def schema(self, table: TableName) -> Schema:
        return self.created.get(table) or self.look_up(table)[1]

    def create(self, table: TableName, schema: Schema) -> None:
        self.created[table] = schema
        self._rows.pop(table, None)

    def scan(self, table: TableName) -> Scan:
        if table not in self.scans:
            self.scans[table] = Scan(table)
        return self.scans[table]

    def row(self, table: TableName) -> Row:
        if table not in self._rows:
            schema = self.schema(table)
            row = _known_columns(table, schema)
            if not schema.complete:
                rest = Rest(self.open(table))
                row = row.among(rest) if row.values else Row([None], [rest], (rest,), row.tables)
            self._rows[table] = row
        return self._rows[table]

    def open(self, table: TableName) -> OpenTable:
        if table not in self._open:
            self._open[table] = OpenTable(table)
        return self._open[table]


@lru_cache(maxsize=256)
def _known_columns(table: TableName, schema: Schema) -> Row:
    values: list[Value] = [Source(ColumnName(table, name), type_) for name, type_ in schema.columns]
    return Row([name for name, _ in schema.columns], values, (), Scan(table))


def is_temp(key: str) -> bool:
    return key.startswith(_TEMP)


def any_of(key: str, bindings: list[Binding]) -> Binding:
    """What a name holds where several paths through the script meet."""
    values = list(dict.fromkeys(binding.value for binding in bindings))
    tables = [value for value in values if isinstance(value, Row)] if is_temp(key) else []
    differ = any(table.names != tables[0].names for table in tables)
    return Binding(
        by_name(tables, "FULL") if differ else either(values),
        Value([binding.rows for binding in bindings]),
        any_text(binding.texts for binding in bindings),
    )


def any_text(options: Iterable[tuple[str, ...] | None]) -> tuple[str, ...] | None:
    texts: dict[str, None] = {}
    for option in options:
        if option is None:
            return None
        texts.update(dict.fromkeys(option))
    return tuple(texts) if len(texts) <= MAX_TEXTS else None
