"""Puts values into a table or a temp table."""

from dataclasses import dataclass
from functools import reduce

from dataform_catalog.lineage.resolving.merging import either, retyped
from dataform_catalog.lineage.resolving.outputs import Outputs, Write
from dataform_catalog.lineage.resolving.problems import Problems
from dataform_catalog.lineage.resolving.tables import ScriptTables, Table
from dataform_catalog.lineage.resolving.updating import added, erased
from dataform_catalog.lineage.resolving.usage import Usage
from dataform_catalog.lineage.resolving.values import (
    HIDDEN,
    IDENTITY,
    Choice,
    Hole,
    Namesakes,
    Rest,
    Row,
    Source,
    Value,
)
from dataform_catalog.lineage.resolving.variables import Binding, Temp, Variables
from dataform_catalog.lineage.result import Schema
from dataform_catalog.lineage.shapes import is_flat, is_known
from dataform_catalog.names import TableName, fold
from dataform_catalog.sql import commands as c
from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.types import Column

Filled = list[tuple[str | None, Value]]
"""Without a name where it is not known which column the value goes to."""


@dataclass(slots=True)
class Writer:
    _tables: ScriptTables
    _variables: Variables
    _outputs: Outputs
    _usage: Usage
    _problems: Problems

    def all_rows(self) -> Value:
        """Leads to all that the statement has read, or failed to."""
        return Value([*self._usage.rows, *self._problems.holes])

    def destination(self, table: c.Create | s.Path) -> Table:
        path = table.table if isinstance(table, c.Create) else table
        in_session = path.parts[0].upper().partition(".")[0] == "_SESSION"
        if isinstance(table, c.Create) and (table.temporary or in_session):
            return Temp.named(path.parts)
        found = self._tables.identify(path, creates=isinstance(table, c.Create))
        return self._problems.fault(found) if isinstance(found, Hole) else found

    def replace(self, table: TableName, row: Row, keeps_schema: bool) -> None:
        """With `keeps_schema`, a table that already exists keeps the columns it has."""
        stored = self._tables.look_up(table)[1]
        stored_columns = {column.name.lower(): column for column in stored.columns}
        filled: list[tuple[Column | None, Value]] = []
        given, readable = [], []
        anonymous = 0
        for name, value in zip(row.names, row.values, strict=True):
            if type(value) is Rest:
                filled.append((None, value))
                continue
            if not name:
                name, anonymous = f"f{anonymous}_", anonymous + 1
            old = stored_columns.get(name.lower())
            column = Column(old.name if old else name, value.type if is_known(value.type) else None)
            given.append(column)
            readable.append(old if old and not column.type else column)
            filled.append((column if value.type else readable[-1], value))
        written = self._outputs.written[table]
        written.writes.append(Write(filled, self.all_rows(), self._outputs.conditional))
        excluded = [rest.excluded for rest in row.rests] or [frozenset()]
        lacks = frozenset.intersection(*excluded).difference(row.index if row.rests else ())
        if keeps_schema and row.rests and written.created:  # As when LOAD DATA fills what a CREATE defined.
            written.created = written.created.with_columns(given)
        else:
            written.created, written.named = Schema(tuple(given), not row.rests, lacks), {}
        needs_stored = keeps_schema or bool(row.rests)  # The row alone does not tell the table's columns.
        if not (needs_stored and stored.complete) and not table.is_wildcard:
            self._tables.create(table, Schema(tuple(readable), not row.rests, lacks))
        may_keep_unknown_columns = keeps_schema and not stored.complete
        may_outdate_stored = not keeps_schema and row.rests and stored.complete
        if may_keep_unknown_columns or may_outdate_stored:
            self._tables.doubtful.add(table)

    def move_columns(self, table: TableName, alter: c.Alter) -> None:
        """What was written to a column goes with it. The source of a dropped one was still read."""
        dropped, renamed = alter.folded()
        for write in self._outputs.written[table].writes:
            columns, write.columns = write.columns, []
            for column, value in columns:
                key = fold(column.name) if column else ""
                if key in dropped:
                    self._usage.shown.append(value)
                elif column and key in renamed:
                    write.columns.append((column._replace(name=renamed[key]), value))
                else:
                    write.columns.append((column, value))

    def clear(self, table: Temp) -> None:
        """It keeps its columns, and none of their sources."""
        if not (row := self._tables.columns(table)).rests:
            values = [Value((), IDENTITY, value.type) for value in row.values]
            self._variables.bind(table.key, Binding(Row(row.names, values)))

    def erase(self, table: Temp, paths: list[list[str]]) -> None:
        """These columns and fields lose their sources, as all their values are about to be replaced."""
        row = reduce(erased, paths, self._tables.columns(table))
        self._variables.bind(table.key, self._variables.bindings[table.key]._replace(value=row))

    def add_to(self, table: Table, filled: Filled) -> None:
        if isinstance(table, Temp):
            self._add_to_temp(table, filled)
        elif isinstance(table, TableName):
            self._add_to_table(table, filled)

    def _add_to_table(self, table: TableName, filled: Filled) -> None:
        written, index = self._outputs.written[table], self._tables.columns(table).index
        columns: list[tuple[Column | None, Value]] = []
        for name, value in filled:
            if not name:
                columns.append((None, value))
                continue
            own = index.get(fold(name))
            column = Column(own.column.name, own.type) if isinstance(own, Source) else Column(name)
            column = column._replace(name=written.named.setdefault(fold(name), Column(column.name)).name)
            columns.append((column, value))
        written.writes.append(Write(columns, self.all_rows(), self._outputs.conditional))

    def _add_to_temp(self, table: Temp, filled: Filled) -> None:
        row, binding = self._tables.columns(table), self._variables.bindings[table.key]
        given: dict[str, list[Value]] = {}
        for name, value in filled:
            given.setdefault(fold(name or ""), []).append(value)
        names, values = list(row.names), []
        for name, old in zip(row.names, row.values, strict=True):
            new = given.pop(fold(name), None) if name else None
            values.append(added(old, new) if new else old)
        if unplaced := given.pop("", None):
            hidden = Value([*row.rests, *unplaced], HIDDEN, None)
            rests: dict[Value, Value] = {r: Rest(Namesakes([r.whole, hidden]), r.excluded) for r in row.rests}
            values = [rests.get(value, value) for value in values]
        row = Row.of(names, values, (row,))
        for key, new in given.items():
            # One of its unknown columns, so it stands between two Rests and has no position.
            unknown = row.rests[:1]
            names += [key, *(None for _ in unknown)]
            values += [either([*(whole.field(key) for whole in row.candidates(key)), *new]), *unknown]
        rows = Value([binding.rows, self.all_rows()])
        self._variables.bind(table.key, Binding(Row.of(names, values, (row,)), rows))


def coerced(value: Value, column: Value | None) -> Value:
    """A value as a column takes it, which names a struct's fields by position."""
    type_ = column.type if column else None
    if is_flat(type_) or is_flat(value.type):
        return value
    return retyped(value, type_) if type_ else Choice([value], (), IDENTITY, None, None)
