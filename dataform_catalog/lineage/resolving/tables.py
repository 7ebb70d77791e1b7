"""The tables that a script names, with the columns that its statements so far have left them."""

from functools import lru_cache

from dataform_catalog.diagnostics import Code, Span
from dataform_catalog.lineage.resolving.options import texts_of
from dataform_catalog.lineage.resolving.problems import Problems
from dataform_catalog.lineage.resolving.usage import Usage
from dataform_catalog.lineage.resolving.values import (
    UNTRACED,
    Hole,
    OpenTable,
    Rest,
    Row,
    Scan,
    Source,
    Value,
)
from dataform_catalog.lineage.resolving.variables import Temp, Variables
from dataform_catalog.lineage.result import SESSION, Schema, Tables
from dataform_catalog.names import FieldName, TableName
from dataform_catalog.sql.syntax import Path

_parse = lru_cache(maxsize=4096)(TableName.parse)

Table = TableName | Temp | Value
"""A value stands for the rows of something that is no table."""


class ScriptTables:
    def __init__(
        self, tables: Tables, default_project: str, variables: Variables, usage: Usage, problems: Problems
    ) -> None:
        self._tables = tables
        self._default_project = default_project
        self._variables = variables
        self._usage = usage
        self._problems = problems
        self._found: dict[TableName, tuple[TableName, Schema]] = {}
        self._created: dict[TableName, Schema] = {}
        self._rows: dict[TableName, Row] = {}
        self._open: dict[TableName, OpenTable] = {}
        self.doubtful: set[Table] = set()
        """Those whose columns may be other than they seem, as after an ALTER in a branch."""
        self.has_read_metadata = False

    def identify(self, path: Path, *, creates: bool = False) -> Table:
        dotted = ".".join(path.parts)
        words = dotted.upper().split(".")
        if "INFORMATION_SCHEMA" in words[:-1] or words[-1].endswith(("__TABLES__", "_SUMMARY__")):
            self.has_read_metadata = True
            return UNTRACED
        bindings = self._variables.bindings
        if words[0] == SESSION or len(words) == 1:
            if (temp := Temp.named(path.parts)).key in bindings:
                return temp
            if words[0] == SESSION:
                return self._not_found(dotted, path.span)
        name = self.full_name(dotted, path.span)
        if isinstance(name, Hole):
            return name
        table = self.look_up(name)[0]
        if table.dataset == SESSION:
            temp = Temp.named([table.name])
            return temp if creates or temp.key in bindings else self._not_found(dotted, path.span)
        if table != name:
            self.doubtful.add(table)  # An old shard need not have the newest one's columns.
        return table

    def full_name(self, dotted: str, span: Span) -> TableName | Hole:
        """Of a table, routine or model, with the script's default project and dataset filled in."""
        if dotted.count(".") == 1 and ":" in dotted:
            dotted = dotted.replace(":", ".")
        for dots, variable in enumerate(("@@dataset_id", "@@dataset_project_id")):
            if (default := self._variables.bindings.get(variable)) and dotted.count(".") == dots:
                if len(texts := texts_of(default.options)) != 1:
                    return self._unknown_default(variable, span)
                dotted = f"{texts[0]}.{dotted}"
        try:
            return _parse(dotted, self._default_project)
        except ValueError:
            return self._not_found(dotted, span)

    def temp(self, path: Path) -> Temp | None:
        """The temp table of this name, if there is one. Unlike `identify`, it looks no new table up."""
        dotted, temp = ".".join(path.parts), Temp.named(path.parts)
        if dotted.upper().split(".")[:-1] not in ([], [SESSION]):
            name = self.full_name(dotted, path.span)
            found = self._found.get(name) if isinstance(name, TableName) else None
            if not found or (table := found[0]).dataset != SESSION:
                return None
            temp = Temp.named([table.name])
        return temp if temp.key in self._variables.bindings else None

    def _not_found(self, dotted: str, span: Span) -> Hole:
        message = (
            f"{self._problems.places.mention(dotted, span)} is no CTE, no temp table that the script "
            "creates, and no name of the form [project.]dataset.table."
        )
        return Hole.at(span, Code.TABLE_NOT_FOUND, message, "Qualify it, or use ref().")

    def _unknown_default(self, variable: str, span: Span) -> Hole:
        place = self._problems.places.of(span)
        message = f"The table at {place} depends on {variable}, which is not set to one constant."
        return Hole.at(span, Code.UNRESOLVED_PARAMETER, message, "Write the table's whole name.")

    def look_up(self, name: TableName) -> tuple[TableName, Schema]:
        """As it was before the script."""
        if name not in self._found:
            found = self._found[name] = self._tables.look_up(name)
            self._found.setdefault(found[0], found)
        return self._found[name]

    def schema(self, table: TableName) -> Schema:
        return self._created.get(table) or self.look_up(table)[1]

    def create(self, table: TableName, schema: Schema) -> None:
        self._created[table] = schema
        self._rows.pop(table, None)

    def read(self, table: Table) -> Row:
        if isinstance(table, TableName):
            self._usage.scan(table)
        elif isinstance(table, Temp):
            self._usage.rows.append(self._variables.bindings[table.key].rows)
        elif isinstance(table, Hole):
            self._usage.rows.append(self._problems.fault(table))
        return self.columns(table)

    def columns(self, table: Table) -> Row:
        """Unlike `read`, this does not count as reading it."""
        if table in self.doubtful:
            self._problems.doubt()
        if not isinstance(table, TableName):
            value = self._variables.bindings[table.key].value if isinstance(table, Temp) else table
            return value.row() or Row.open(value)
        if table not in self._rows:
            schema = self.schema(table)
            row = _known_columns(table, schema)
            if not schema.complete:
                rest = Rest(self._open.setdefault(table, OpenTable(table)), schema.lacks)
                row = row.among(rest) if row.values else Row([None], [rest], (rest,), row.tables)
            self._rows[table] = row
        return self._rows[table]


@lru_cache(maxsize=256)
def _known_columns(table: TableName, schema: Schema) -> Row:
    values: list[Value] = [Source(FieldName(table, (name,)), type_) for name, type_ in schema.columns]
    return Row([name for name, _ in schema.columns], values, (), Scan(table))
