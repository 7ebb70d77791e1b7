"""What CREATE, ALTER, TRUNCATE and DROP do to tables and temp tables."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from dataform_catalog.diagnostics import Code, Diagnostic, Span
from dataform_catalog.lineage.resolving.expressions import Expressions, ResolveQuery
from dataform_catalog.lineage.resolving.merging import aligned, retyped
from dataform_catalog.lineage.resolving.outputs import Outputs
from dataform_catalog.lineage.resolving.problems import Problems
from dataform_catalog.lineage.resolving.scope import Scope
from dataform_catalog.lineage.resolving.tables import ScriptTables, Table
from dataform_catalog.lineage.resolving.usage import Usage
from dataform_catalog.lineage.resolving.values import IDENTITY, UNTRACED, Relation, Rest, Row, Value
from dataform_catalog.lineage.resolving.variables import Binding, Temp, Variables
from dataform_catalog.lineage.resolving.writing import Writer
from dataform_catalog.lineage.result import Schema
from dataform_catalog.lineage.shapes import is_known
from dataform_catalog.names import FieldName, TableName, fold
from dataform_catalog.sql import commands as c
from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.types import Column


@dataclass(slots=True)
class Creating:
    _query: ResolveQuery
    _expressions: Expressions
    _writer: Writer
    _tables: ScriptTables
    _variables: Variables
    _outputs: Outputs
    _usage: Usage
    _problems: Problems

    def fill(self, table: TableName, query: s.Query, appends: bool, also_selects: Sequence[str]) -> None:
        """An action's own query. `also_selects` are columns that its stars are known to give."""
        relation = self._query(query, Scope(None))
        if not appends:
            self._check_names(relation, query)
        row = relation.row
        self._writer.replace(table, row, keeps_schema=appends)
        if starred := [name for name in also_selects if len(row.candidates(fold(name))) == 1]:
            more = [(Column(name), row.field(name)) for name in starred if fold(name) not in row.index]
            self._outputs.written[table].writes[-1].columns += more

    def create(self, create: c.Create) -> None:
        table, row = self._writer.destination(create), self._row(create)
        for key in create.keys:
            self._problems.require(row, key.columns, key.span)
        if create.partition or create.cluster:
            self._expressions.values(create.partition + create.cluster, Scope.of(None, Relation(row)))
        if isinstance(table, TableName):
            self._writer.replace(table, row, keeps_schema=create.if_missing)
            self._outputs.created.add(table)
            if create.if_missing:
                self._outputs.reshaped.add(table)
        elif isinstance(table, Temp) and not (create.if_missing and table.key in self._variables.bindings):
            self._variables.bind(table.key, Binding(row, self._writer.all_rows()))
        self._changed(table)

    def _row(self, create: c.Create) -> Row:
        columns, row = create.columns, None
        if create.like:
            like = self._tables.columns(original := self._writer.destination(create.like))
            self._note_required(original, like.names)
            if not like.rests:
                columns = [Column(n, v.type if is_known(v.type) else None) for n, v in like.known if n]
        if create.query:
            relation = self._query(create.query, Scope(None))
            row = relation.row
            if not columns:
                self._check_names(relation, create.query)
            elif not relation.value:
                self._problems.compare_widths("the query", _empty(columns), row, create.query.span)
        if columns and row:
            values = zip(aligned(_empty(columns), row), columns, strict=True)
            row = Row(
                [name for name, _ in columns], [retyped(value, column.type) for value, column in values]
            )
        row = row or (_empty(columns) if columns else None)
        if create.path_columns is not None:
            row = row or Row.open(UNTRACED)
            more = _empty(create.path_columns) if create.path_columns else Row.open(UNTRACED)
            row = Row.of(row.names + more.names, row.values + more.values)
        return row or Row.open(UNTRACED)

    def _check_names(self, relation: Relation, query: s.Query) -> None:
        """Every column of a table or view needs a name of its own."""
        row = relation.row
        if len(row.index) == len(row.names) or relation.value:
            return
        items = _last_items(query)
        counts = Counter(fold(name) for name in row.names if name)
        for key, name in {fold(name): name for name in row.names if name and counts[fold(name)] > 1}.items():
            named = [item for item in items if isinstance(item, s.Item) and fold(item.name or "") == key]
            self._problems.duplicate(name, _span(named, items, query))
        unnamed = [item for item in items if isinstance(item, s.Item) and not item.name]
        if any(
            not name and type(value) is not Rest for name, value in zip(row.names, row.values, strict=True)
        ):
            for span in [item.span for item in unnamed] or [_span([], items, query)]:
                message = "A column of the result has no name."
                self._problems.error(Diagnostic(Code.UNNAMED_COLUMN, message, "Name it with AS.", span=span))

    def _changed(self, table: Table) -> None:
        if self._outputs.conditional:
            self._tables.doubtful.add(table)

    def empty(self, empty: c.Empty) -> None:
        if (table := self._tables.temp(empty.table)) is None:
            return
        if empty.drop:
            self._variables.bind(table.key, None)
        else:
            self._writer.clear(table)

    def alter(self, alter: c.Alter) -> None:
        """Earlier writes follow their columns, and later statements see them as it leaves them."""
        added = {fold(column.name) for column in alter.added}
        for path, name in alter.required:
            owner = self._tables.identify(path)
            if isinstance(owner, TableName | Temp) and fold(name) not in added:
                self._problems.require(self._tables.columns(owner), [name], alter.span)
                self._note_required(owner, [name])
        if not (alter.changes_columns or alter.new_name):
            return
        table = self._tables.identify(alter.table)
        if isinstance(table, Temp):
            self._changed(self._alter_temp(table, alter))
        elif isinstance(table, TableName):
            if alter.new_name:
                self._note_required(table, self._tables.columns(table).names)
            self._changed(self._alter_table(table, alter))

    def _note_required(self, table: Table, columns: Iterable[str | None]) -> None:
        if isinstance(table, TableName):
            self._usage.required.update(FieldName(table, (name,)) for name in columns if name)

    def _alter_table(self, table: TableName, alter: c.Alter) -> TableName:
        name = self._tables.look_up(table._replace(name=alter.new_name))[0] if alter.new_name else table
        self._tables.create(name, _altered(self._tables.schema(table), alter))
        written = self._outputs.written.get(table)
        if alter.changes_columns and not (written and written.created):
            self._outputs.reshaped.add(table)
        if written:
            schema = _altered(written.schema(), alter)
            if not self._outputs.conditional:
                self._writer.move_columns(table, alter)
            if name != table and written.created:
                # Built under one name and then swapped in, so only the last name remains.
                self._outputs.written[name].writes += self._outputs.written.pop(table).writes
                written = self._outputs.written[name]
            written.created, written.named = schema, {}
        return name

    def _alter_temp(self, table: Temp, alter: c.Alter) -> Temp:
        dropped, renamed = alter.folded()
        row = self._tables.columns(table).without(dropped)
        added = _empty([column for column in alter.added if fold(column.name) not in row.index])
        names = [name and renamed.get(fold(name), name) for name in row.names]
        row = Row(names + added.names, row.values + added.values, row.rests, row.tables)
        name = Temp.named([alter.new_name]) if alter.new_name else table
        rows = self._variables.bindings[table.key].rows
        self._variables.bind(table.key, None)
        self._variables.bind(name.key, Binding(row, rows))
        return name


def _empty(columns: Sequence[Column]) -> Row:
    return Row([name for name, _ in columns], [Value((), IDENTITY, type_) for _, type_ in columns])


def _altered(schema: Schema, alter: c.Alter) -> Schema:
    dropped, renamed = alter.folded()
    types = {fold(name): type_ for name, type_ in alter.retyped}
    kept = [
        Column(renamed.get(fold(name), name), types.get(fold(name), type_))
        for name, type_ in schema.columns
        if fold(name) not in dropped
    ]
    return Schema(tuple(kept), schema.complete).with_columns(alter.added)


def _last_items(query: s.Query) -> list[s.Item | s.Star]:
    """The select list that names a query's columns."""
    for part in (*reversed(query.operators), query.start):
        if isinstance(part, s.Query):
            return _last_items(part)
        if isinstance(part, s.Select | s.Extend | s.Aggregate):
            return (part if isinstance(part, s.Select) else part.select).items
    return []


def _span(found: Sequence[s.Node], items: list[s.Item | s.Star], query: s.Query) -> Span:
    """That of the last item found. Failing one, of the last star, which brought the column in."""
    blamed = found or [item for item in items if isinstance(item, s.Star)]
    return blamed[-1].span if blamed else query.span
