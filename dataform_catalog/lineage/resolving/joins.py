"""The scope that a FROM clause gives."""

from abc import abstractmethod

from dataform_catalog.diagnostics import Span
from dataform_catalog.lineage.resolving import table_functions
from dataform_catalog.lineage.resolving.expressions import ExpressionResolver
from dataform_catalog.lineage.resolving.merging import either
from dataform_catalog.lineage.resolving.reshaping import reshaped
from dataform_catalog.lineage.resolving.scope import Cte, Scope
from dataform_catalog.lineage.resolving.session import Temp
from dataform_catalog.lineage.resolving.values import (
    AMBIGUOUS,
    TRANSFORMATION,
    UNTRACED,
    Hole,
    Relation,
    Row,
    Value,
)
from dataform_catalog.names import TableName
from dataform_catalog.sql import syntax as s


class JoinResolver(ExpressionResolver):
    @abstractmethod
    def read_cte(self, cte: Cte) -> Relation: ...

    def joins(self, joins: list[s.Join], outer: Scope) -> Scope:
        scope = Scope(outer)
        for join in joins:
            self.join(join, scope, outer)
        return scope

    def join(self, join: s.Join, scope: Scope, outer: Scope) -> None:
        if join.using or join.reshapes or isinstance(join.source, list):
            right = self._alone(join, scope, outer)
            merged = [self._using(name, scope, right, join) for name in join.using or ()]
            scope.add(right.relation())
            scope.ranges.update(right.ranges)
            if join.using:
                scope.merge(join.using, merged)
        else:
            self._add(join, scope, scope, outer)
        if join.moment:
            self.value(join.moment, outer)
        if join.conditions:
            self.values(join.conditions, scope)

    def _alone(self, join: s.Join, left: Scope, outer: Scope) -> Scope:
        """The right side in a scope of its own."""
        if isinstance(join.source, list):
            # Its UNNESTs may refer to the left side.
            right = Scope(left)
            for inner in join.source:
                self.join(inner, right, outer)
            if join.alias:
                right = Scope.of(outer, right.relation(), join.alias)
        else:
            right = Scope(outer)
            self._add(join, right, left, outer)
        for reshape, alias in join.reshapes:
            right = Scope.of(outer, Relation(reshaped(self, reshape, right)), alias)
        return right

    def _add(self, join: s.Join, scope: Scope, left: Scope, outer: Scope) -> None:
        source, alias, array = join.source, join.alias, None
        if isinstance(source, s.Path):
            alias = alias or source.parts[-1].rpartition(".")[2]
            if len(source.parts) > 1 and left.has(source.parts[0].lower()):
                array = self.path(source, left)
            else:
                scope.add(relation := self.table(source, outer), alias)
                if not join.alias:
                    # BigQuery also takes the whole quoted path, as in `project.dataset.table`.column.
                    scope.ranges[source.parts[-1].lower()] = relation.value or relation.row
        elif isinstance(source, s.Unnest):
            array = self.value(source.array, left)
        elif isinstance(source, s.Query):
            scope.add(self.query(source, left if join.lateral else outer), alias)
        elif isinstance(source, s.TableCall):
            scope.add(self.table_call(source, left if join.lateral else outer), alias)
        if array:
            scope.add(Relation.of_value(element := array.element()), alias)
            scope.elements.append((element, alias))
            if join.offset:
                scope.add(Relation(Row([join.offset], [Value((array,))])))

    def _using(self, name: str, left: Scope, right: Scope, join: s.Join) -> Value:
        sides = [self._using_side(name, side, join.span) for side in (left, right)]
        self.used += sides
        if join.side == "FULL":
            return either(sides, (), TRANSFORMATION)
        return sides[join.side == "RIGHT"]

    def _using_side(self, name: str, side: Scope, at: Span) -> Value:
        found = side.columns.get(name.lower())
        if found and found is not AMBIGUOUS:
            return found
        if not found and (element := side.ranges.get(name.lower())) and not isinstance(element, Row):
            return element
        return self.field(side.star(), name, at)

    def table(self, path: s.Path, scope: Scope) -> Relation:
        if len(path.parts) == 1 and (cte := scope.find_cte(path.parts[0].lower())):
            return self.read_cte(cte)
        return Relation(self.read(self.session.identify(path.parts, path.span)))

    def read(self, table: TableName | Temp | Value) -> Row:
        if isinstance(table, TableName):
            self.rows.append(self.session.scan(table))
            return self.session.row(table)
        if isinstance(table, Hole):
            self.rows.append(self.fault(table))
        value = (self.variable(table.key) or UNTRACED) if isinstance(table, Temp) else table
        return value.row() or Row.open(value)

    def table_call(self, call: s.TableCall, scope: Scope, piped: Row | None = None) -> Relation:
        arguments = table_functions.Arguments([piped] if piped else [])
        for place, argument in enumerate(call.arguments, start=len(arguments.tables)):
            if isinstance(argument.table, s.Path):
                arguments.tables.append(self.table(argument.table, scope).row)
            elif argument.table:
                arguments.tables.append(self.query(argument.table, scope).row)
            elif argument.value:
                self.value(argument.value, scope)
                arguments.written[argument.name or place] = argument.value
        return Relation(table_functions.columns(self, call, arguments))
