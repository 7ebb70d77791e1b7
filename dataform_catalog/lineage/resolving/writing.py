"""What DDL and DML statements put into tables and temp tables."""

from collections.abc import Sequence

from dataform_catalog.lineage.resolving.findings import Findings, Write
from dataform_catalog.lineage.resolving.merging import Blend, aligned, either, retyped
from dataform_catalog.lineage.resolving.queries import QueryResolver
from dataform_catalog.lineage.resolving.scope import Scope
from dataform_catalog.lineage.resolving.session import Binding, Session, Temp
from dataform_catalog.lineage.resolving.values import (
    HIDDEN,
    IDENTITY,
    NULL,
    TRANSFORMATION,
    UNTRACED,
    Hole,
    Relation,
    Rest,
    Row,
    Source,
    Value,
    known,
)
from dataform_catalog.lineage.result import Schema
from dataform_catalog.names import FieldName, TableName, fold
from dataform_catalog.sql import commands as c
from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.tokens import SqlError
from dataform_catalog.sql.types import Column

Destination = TableName | Temp | Value
_Filled = list[tuple[str | None, Value]]


class Writer(QueryResolver):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.findings = Findings()
        self.conditional = False

    def begin(self) -> Scope:
        """Starts a statement."""
        self.findings.faults += self.holes
        self.rows, self.holes = [], []
        return Scope(None)

    def all_rows(self) -> Value:
        return Value([*self.rows, *self.holes])

    def destination(self, table: c.Create | s.Path) -> Destination:
        path = table.table if isinstance(table, c.Create) else table
        in_session = path.parts[0].upper().partition(".")[0] == "_SESSION"
        if isinstance(table, c.Create) and (table.temporary or in_session):
            return self.session.temp(path.parts)
        found = self.session.identify(path.parts, path.span)
        return self.fault(found) if isinstance(found, Hole) else found

    def _columns_of(self, table: Destination) -> Row:
        """Unlike `read`, this does not count as reading it."""
        if isinstance(table, TableName):
            return self.session.row(table)
        value = self.session.bindings[table.key].value if isinstance(table, Temp) else table
        return value.row() or Row.open(value)

    def create(self, create: c.Create, scope: Scope) -> None:
        table = self.destination(create)
        row = self.query(create.query, scope).row if create.query else None
        columns = create.columns
        if create.like:
            like = self._columns_of(self.destination(create.like))
            if not like.rests:
                columns = [
                    Column(n, known(v.type)) for n, v in zip(like.names, like.values, strict=True) if n
                ]
        if columns:
            declared = _empty(columns)
            if row:
                values = zip(aligned(declared, row), columns, strict=True)
                declared = Row(declared.names, [retyped(value, column.type) for value, column in values])
            row = declared
        if create.path_columns is not None and row:
            more = _empty(create.path_columns) if create.path_columns else Row.open(UNTRACED)
            row = Row.of(row.names + more.names, row.values + more.values)
        if isinstance(table, TableName):
            self.replace(table, row or Row.open(UNTRACED), keeps_schema=create.if_missing)
        elif isinstance(table, Temp) and not (create.if_missing and table.key in self.session.bindings):
            self.session.bind(table.key, Binding(row or Row.open(UNTRACED), self.all_rows()))

    def replace(self, table: TableName, row: Row, keeps_schema: bool) -> None:
        """With `keeps_schema`, a table that already exists keeps the columns it has."""
        stored = self.session.look_up(table)[1]
        stored_columns = {column.name.lower(): column for column in stored.columns}
        filled: _Filled = []
        given, readable = [], []
        anonymous = 0
        for name, value in zip(row.names, row.values, strict=True):
            if type(value) is Rest:
                filled.append((None, value))
                continue
            if not name:
                name, anonymous = f"f{anonymous}_", anonymous + 1
            column = stored_columns.get(name.lower())
            name, type_ = column.name if column else name, known(value.type)
            filled.append((name, value))
            given.append(Column(name, type_))
            readable.append(column if column and not type_ else given[-1])
        written = self.findings.written[table]
        written.writes.append(Write(filled, self.all_rows(), self.conditional))
        written.created, written.named = Schema(tuple(given), complete=not row.rests), {}
        if not (stored.complete and (keeps_schema or row.rests)) and not table.is_wildcard:
            self.session.create(table, Schema(tuple(readable), complete=not row.rests))

    def change(self, change: c.Change, outer: Scope) -> None:
        table = self.destination(change.table)
        alias = change.alias or change.table.parts[-1].rpartition(".")[2]
        scopes = {"SOURCE": self.joins(change.source, outer)}
        if any(clause.sees != "SOURCE" for clause in change.clauses):
            own = Relation(self.read(table))
            scopes["TARGET"] = Scope.of(outer, own, alias)
            both = scopes["BOTH"] = Scope.of(outer, own, alias)
            if not change.alias:
                whole_path = change.table.parts[-1].lower()
                both.ranges[whole_path] = scopes["TARGET"].ranges[whole_path] = own.row
            if change.source:
                both.add(scopes["SOURCE"].relation())
                both.ranges.update(scopes["SOURCE"].ranges)
        columns = self._columns_of(table)
        filled: _Filled = []
        for clause in change.clauses:
            scope = scopes[clause.sees]
            if clause.condition:
                self.value(clause.condition, scope)
            filled += [self._set(place, new, alias, columns, scope) for place, new in clause.sets]
            if clause.insert:
                filled += self._insert(clause.insert, columns, scope)
        self.add_to(table, filled)

    def _set(
        self, place: s.Expression, new: s.Expression, alias: str, columns: Row, scope: Scope
    ) -> tuple[str, Value]:
        value = self.value(new, scope)
        while isinstance(place, s.Subscript | s.Field):
            index = [self.value(place.index, scope)] if isinstance(place, s.Subscript) else []
            place, value = place.base, Value([value, *index], TRANSFORMATION, None)
        if not isinstance(place, s.Path):
            raise SqlError("the left side of a SET is no column")
        name, *fields = place.parts[len(place.parts) > 1 and fold(place.parts[0]) == fold(alias) :]
        return name, _placed(value, fields, columns.index.get(fold(name)))

    def _insert(self, insert: c.Insert, columns: Row, scope: Scope) -> _Filled:
        if isinstance(insert.rows, s.Query):
            relation = self.query(insert.rows, scope)
            is_one = relation.value and len(insert.columns or columns.values) == 1 != len(relation.row.values)
            rows = [Row([None], [relation.single()]) if is_one and not columns.rests else relation.row]
        elif insert.rows is None:
            rows = [scope.star()]
        else:
            rows = [Row([None] * len(row), self.values(row, scope)) for row in insert.rows]
        self.used += rows
        if insert.columns:
            columns = Row(list(insert.columns), [NULL] * len(insert.columns))
        filled = [pair for row in rows for pair in zip(columns.names, aligned(columns, row), strict=True)]
        return filled + [(None, rest) for rest in columns.rests]

    def add_to(self, table: Destination, filled: _Filled) -> None:
        if isinstance(table, Temp):
            self._add_to_temp(table, filled)
        elif isinstance(table, TableName):
            self._add_to_table(table, filled)

    def _add_to_table(self, table: TableName, filled: _Filled) -> None:
        written, index = self.findings.written[table], self.session.row(table).index

        def spelled(name: str) -> str:
            column = Column(own.column.name if isinstance(own := index.get(fold(name)), Source) else name)
            return written.named.setdefault(fold(name), column).name

        filled = [(name and spelled(name), value) for name, value in filled]
        written.writes.append(Write(filled, self.all_rows(), self.conditional))

    def _add_to_temp(self, table: Temp, filled: _Filled) -> None:
        row, binding = self._columns_of(table), self.session.bindings[table.key]
        added: dict[str, list[Value]] = {}
        for name, value in filled:
            added.setdefault(fold(name or ""), []).append(value)
        names, values = list(row.names), []
        for name, old in zip(row.names, row.values, strict=True):
            new = added.pop(fold(name), None) if name else None
            values.append(either([old, *new]) if new else old)
        if unplaced := added.pop("", None):
            hidden = Value([*row.rests, *unplaced], HIDDEN, None)
            rests: dict[Value, Value] = {r: Rest(Blend([r.whole, hidden]), r.excluded) for r in row.rests}
            values = [rests.get(value, value) for value in values]
        row = Row.of(names, values, (row,))
        for key, new in added.items():
            # One of its unknown columns, so it stands between two Rests and has no position.
            unknown = row.rests[:1]
            names += [key, *(None for _ in unknown)]
            values += [either([*(whole.field(key) for whole in row.candidates(key)), *new]), *unknown]
        rows = Value([binding.rows, self.all_rows()])
        self.session.bind(table.key, Binding(Row.of(names, values, (row,)), rows))

    def empty(self, empty: c.Empty) -> None:
        table = self.session.temp(empty.table.parts)
        words = ".".join(empty.table.parts).upper().split(".")
        if table.key not in self.session.bindings or words[:-1] not in ([], ["_SESSION"]):
            return
        if empty.drop:
            self.session.bind(table.key, None)
        elif not (row := self._columns_of(table)).rests:
            self.session.bind(table.key, Binding(Row(row.names, [_emptied(value) for value in row.values])))

    def alter(self, alter: c.Alter) -> None:
        """Has no lineage, but later statements see the columns as it leaves them."""
        for path, name in alter.required:
            owner = self.session.identify(path.parts, path.span)
            if isinstance(owner, TableName):
                row = self.session.row(owner)
                if not row.rests and fold(name) not in row.index:
                    self.unresolved.add(FieldName(owner, (name,)))
        if not (alter.added or alter.dropped or alter.renamed or alter.new_name):
            return
        table = self.session.identify(alter.table.parts, alter.table.span)
        if isinstance(table, Temp):
            self._alter_temp(table, alter)
        elif isinstance(table, TableName):
            self._alter_table(table, alter)

    def _alter_table(self, table: TableName, alter: c.Alter) -> None:
        name = self.session.look_up(table._replace(name=alter.new_name))[0] if alter.new_name else table
        self.session.create(name, _altered(self.session.schema(table), alter))
        if written := self.findings.written.get(table):
            schema = _altered(written.schema(), alter)
            if name != table and written.created:
                # Built under one name and then swapped in, so only the last name remains.
                self.findings.written[name].writes += self.findings.written.pop(table).writes
                written = self.findings.written[name]
            written.created, written.named = schema, {}

    def _alter_temp(self, table: Temp, alter: c.Alter) -> None:
        row = self._columns_of(table).without(frozenset(map(fold, alter.dropped)))
        renamed = {fold(old): new for old, new in alter.renamed}
        added = _empty([column for column in alter.added if fold(column.name) not in row.index])
        names = [name and renamed.get(fold(name), name) for name in row.names]
        row = Row(names + added.names, row.values + added.values, row.rests, row.tables)
        key = self.session.temp([alter.new_name]).key if alter.new_name else table.key
        rows = self.session.bindings[table.key].rows
        self.session.bind(table.key, None)
        self.session.bind(key, Binding(row, rows))


def _empty(columns: Sequence[Column]) -> Row:
    return Row([name for name, _ in columns], [Value((), IDENTITY, type_) for _, type_ in columns])


def _emptied(value: Value) -> Value:
    """Keeps the names of a struct's fields, which later inserts fill by position."""
    if isinstance(value, Row) and not value.rests:
        return Row(value.names, [Value((), IDENTITY, field.type) for field in value.values])
    return Value((), IDENTITY, value.type)


def _placed(value: Value, fields: list[str], column: Value | None) -> Value:
    """A struct like the column, with nothing in it but the value at this path."""
    if not fields:
        return value
    row = column.row() if column else None
    if not row or row.rests or fold(fields[0]) not in row.index:
        return Value((value,), TRANSFORMATION, None)
    return Row(
        row.names,
        [
            _placed(value, fields[1:], old) if fold(name or "") == fold(fields[0]) else NULL
            for name, old in zip(row.names, row.values, strict=True)
        ],
    )


def _altered(schema: Schema, alter: c.Alter) -> Schema:
    dropped, renamed = set(map(fold, alter.dropped)), {fold(old): new for old, new in alter.renamed}
    kept = [Column(renamed.get(fold(n), n), type_) for n, type_ in schema.columns if fold(n) not in dropped]
    return Schema(tuple(kept), schema.complete).with_columns(alter.added)
