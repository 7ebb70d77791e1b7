"""What INSERT, UPDATE, DELETE and MERGE put into a table."""

from dataclasses import dataclass

from dataform_catalog.diagnostics import Span
from dataform_catalog.lineage.resolving.expressions import Expressions, ResolveQuery
from dataform_catalog.lineage.resolving.joins import Joins
from dataform_catalog.lineage.resolving.labels import Labels
from dataform_catalog.lineage.resolving.lookup import Lookup
from dataform_catalog.lineage.resolving.merging import aligned, either
from dataform_catalog.lineage.resolving.problems import Problems
from dataform_catalog.lineage.resolving.scope import Scope
from dataform_catalog.lineage.resolving.tables import ScriptTables, Table
from dataform_catalog.lineage.resolving.updating import Part
from dataform_catalog.lineage.resolving.usage import Usage
from dataform_catalog.lineage.resolving.values import NULL, TRANSFORMATION, Key, Relation, Row, Value
from dataform_catalog.lineage.resolving.variables import Temp
from dataform_catalog.lineage.resolving.writing import Filled, Writer, coerced
from dataform_catalog.lineage.result import Indirect
from dataform_catalog.lineage.shapes import follow, is_flat
from dataform_catalog.names import fold
from dataform_catalog.sql import commands as c
from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.tokens import SqlError


@dataclass(slots=True)
class Changing:
    _query: ResolveQuery
    _joins: Joins
    _expressions: Expressions
    _lookup: Lookup
    _writer: Writer
    _tables: ScriptTables
    _usage: Usage
    _problems: Problems
    _labels: Labels

    def change(self, change: c.Change) -> None:
        table = self._writer.destination(change.table)
        alias = change.alias or change.table.table_name
        scopes = self._scopes(change, table, alias)
        if isinstance(table, Temp) and change.meets_every_row:
            places = [_place(place, alias) for place, _ in change.clauses[0].sets]
            self._writer.erase(table, [path for path, indexes in places if not indexes])
        filled: Filled = []
        for clause in change.clauses:
            scope = scopes[clause.sees]
            does = "INSERT" if clause.insert else "UPDATE" if clause.sets else "MATCH"
            self._labels.clause((does, clause.sees))
            if clause.condition:
                self._expressions.condition("WHERE", clause.condition, scope)
            filled += [self._set(place, new, table, alias, scope) for place, new in clause.sets]
            if clause.insert:
                filled += self._insert(clause.insert, self._tables.columns(table), scope)
        self._writer.add_to(table, filled)

    def _scopes(self, change: c.Change, table: Table, alias: str) -> dict[str, Scope]:
        """By what a clause sees."""
        outer = Scope(None)
        scopes = {"SOURCE": self._joins.scope(change.source, outer)}
        if any(clause.sees != "SOURCE" for clause in change.clauses):
            own = Relation(self._tables.read(table))
            scopes["TARGET"] = Scope.of(outer, own, alias)
            both = scopes["BOTH"] = Scope.of(outer, own, alias)
            if not change.alias:
                whole_path = change.table.parts[-1].lower()
                both.ranges[whole_path] = scopes["TARGET"].ranges[whole_path] = own.row
            if change.source:
                both.add(scopes["SOURCE"].relation())
                both.ranges.update(scopes["SOURCE"].ranges)
        return scopes

    def _set(
        self, place: s.Expression, new: s.Expression, table: Table, alias: str, scope: Scope
    ) -> tuple[str, Value]:
        value = self._expressions.value(new, scope)
        (name, *fields), indexes = _place(place, alias)
        for index in indexes:
            key = Key([self._expressions.value(index, scope)], Indirect.CONDITIONAL)
            value = either([value], [key], TRANSFORMATION)
        columns = self._tables.columns(table)
        self._problems.require(columns, [name], place.span)
        with self._lookup.flattening():
            value = self._placed(value, fields, columns.field(name), place.span)
        text = (place.span, " = ", new.span) if fields else (new.span,)
        return name, self._labels.label(value, (fields, new), *text)

    def _placed(self, value: Value, fields: list[str], old: Value, span: Span) -> Value:
        """A struct like the old one, with nothing in it but the value at this path."""
        if not fields:
            return coerced(value, old)
        if is_flat(old.type):
            return Value((value,))  # A part of JSON.
        part = self._placed(value, fields[1:], self._lookup.field(old, fields[0], span), span)
        return Part(old, follow(old.type, (fields[0],))[0][0], part)

    def _insert(self, insert: c.Insert, columns: Row, scope: Scope) -> Filled:
        listed = columns
        if insert.columns:
            self._problems.require(columns, insert.columns, insert.span)
            listed = Row(list(insert.columns), [NULL] * len(insert.columns))
        filled: Filled = []
        for row in self._inserted(insert, listed, scope):
            self._usage.named.append(row)
            for name, value in zip(listed.names, aligned(listed, row), strict=True):
                filled.append((name, coerced(value, columns.index.get(fold(name))) if name else value))
        return filled + [(None, rest) for rest in listed.rests]

    def _inserted(self, insert: c.Insert, listed: Row, scope: Scope) -> list[Row]:
        if insert.rows is None:
            rows = [scope.star()]
        elif isinstance(insert.rows, s.Query):
            relation = self._query(insert.rows, scope)
            if relation.value:
                has_one_column = len(listed.values) == 1 and not listed.rests
                goes_in_whole = has_one_column and len(relation.row.values) != 1
                return [Row([None], [relation.value]) if goes_in_whole else relation.row]
            rows = [relation.row]
        else:
            labelled = self._expressions.labelled
            rows = [Row([None] * len(row), [labelled(one, scope) for one in row]) for row in insert.rows]
        for row in rows:
            self._problems.compare_widths("what is inserted", listed, row, insert.span)
        return rows


def _place(place: s.Expression, alias: str) -> tuple[list[str], list[s.Expression]]:
    """The column and the fields that the left side of a SET names, and its subscripts."""
    names: list[str] = []
    indexes = []
    while isinstance(place, s.Subscript | s.Field):
        if isinstance(place, s.Field):
            names.insert(0, place.name)
        else:
            indexes.append(place.index)
        place = place.base
    if not isinstance(place, s.Path):
        raise SqlError("the left side of a SET is no column")
    is_qualified = len(place.parts) > 1 and fold(place.parts[0]) == fold(alias)
    return (place.parts[1:] if is_qualified else place.parts) + names, indexes
