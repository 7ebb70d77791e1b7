"""The columns of a query: its CTEs, set operations and pipe operators."""

from dataclasses import dataclass

from dataform_catalog.diagnostics import Code, Diagnostic
from dataform_catalog.lineage.resolving.expressions import Expressions
from dataform_catalog.lineage.resolving.joins import Joins, ResolveTableCall
from dataform_catalog.lineage.resolving.labels import Labels
from dataform_catalog.lineage.resolving.merging import aligned, by_name, by_position, cell, either, feed
from dataform_catalog.lineage.resolving.problems import Problems
from dataform_catalog.lineage.resolving.reshaping import Reshaping
from dataform_catalog.lineage.resolving.scope import Cte, Scope
from dataform_catalog.lineage.resolving.selects import Selects
from dataform_catalog.lineage.resolving.stars import Stars
from dataform_catalog.lineage.resolving.tables import ScriptTables
from dataform_catalog.lineage.resolving.usage import Usage
from dataform_catalog.lineage.resolving.values import IDENTITY, NULL, Relation, Row, Value
from dataform_catalog.lineage.result import Indirect
from dataform_catalog.lineage.shapes import common, is_flat
from dataform_catalog.names import fold
from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.tokens import SqlError


@dataclass(slots=True)
class Queries:
    _joins: Joins
    _selects: Selects
    _stars: Stars
    _reshaping: Reshaping
    _expressions: Expressions
    _tables: ScriptTables
    _usage: Usage
    _problems: Problems
    _labels: Labels
    _table_call: ResolveTableCall

    def query(self, query: s.Query, outer: Scope, recursive: Cte | None = None) -> Relation:
        """`recursive` is the CTE that this query defines, when its later branches may read it."""
        if query.ctes:
            outer = self._with(query.ctes, outer)
        start = query.start
        if isinstance(start, list):
            scope = self._joins.scope(start, outer)
        else:
            if isinstance(start, s.Select):
                relation = self._selects.relation(start, self._joins.scope(start.source or [], outer))
            else:
                relation = self.query(start, outer, None if query.operators else recursive)
            if not query.operators:
                return relation
            scope = Scope.of(outer, relation)
        for operator in query.operators:
            if recursive and isinstance(operator, s.SetOperation):
                scope = Scope.of(outer, self._recursion(recursive, scope.relation(), operator, outer))
            elif isinstance(operator, s.With):
                outer = scope.parent = self._with(operator, outer)
            else:
                scope = self._apply(operator, scope, outer)
        return scope.relation()

    def table(self, path: s.Path, scope: Scope) -> Relation:
        """A CTE, a temp table or a table."""
        start = len(self._usage.rows)
        cte = scope.find_cte(path.parts[0].lower()) if len(path.parts) == 1 else None
        relation = self._read_cte(cte) if cte else Relation(self._tables.read(self._tables.identify(path)))
        if len(self._usage.rows) > start:
            self._labels.refer(path, self._usage.rows[-1])
        return relation

    def _with(self, ctes: s.With, outer: Scope) -> Scope:
        scope = Scope(outer)
        defined = [(name.lower(), Cte(query, scope)) for name, query in ctes.tables]
        # Under RECURSIVE, each sees itself and those after it too.
        scope.ctes = dict(defined) if ctes.recursive else {}
        for key, cte in defined:
            if not cte.rows:
                self._define(cte, ctes.recursive)
            scope.ctes[key] = cte
        return scope

    def _define(self, cte: Cte, recursive: bool) -> None:
        with self._usage.apart() as rows:
            cte.rows = rows
            cte.relation = self.query(cte.query, cte.scope, cte if recursive else None)

    def _read_cte(self, cte: Cte) -> Relation:
        if not cte.rows:
            self._define(cte, recursive=True)
        if not cte.relation or not cte.rows:
            raise SqlError("a recursive CTE reads itself before its UNION")
        self._usage.rows.append(cte.rows)
        return cte.relation

    def _recursion(self, cte: Cte, base: Relation, operation: s.SetOperation, outer: Scope) -> Relation:
        so_far = cell(base.value or base.row)
        is_row = isinstance(so_far, Row) and not base.value
        cte.relation = Relation(so_far.row() or base.row) if is_row else Relation.of_value(so_far)
        result = self._set_operation(base, operation, outer)
        if len(result.row.values) == len(base.row.values):
            feed(so_far, result.value or result.row)
        return result

    def _apply(self, operator: s.QueryOperator, scope: Scope, outer: Scope) -> Scope:
        match operator:
            case s.SetOperation():
                return Scope.of(outer, self._set_operation(scope.relation(), operator, outer))
            case s.Filter(kind="DISTINCT"):
                self._selects.distinct(scope.star())
            case s.Filter():
                for expression in operator.expressions:
                    self._expressions.condition(operator.kind, expression, scope)
            case s.Order():
                self._selects.order(operator, scope.star(), scope)
            case s.Limit():
                self._selects.limit(operator, scope)
            case s.Select():
                return Scope.of(outer, self._selects.relation(operator, scope))
            case s.Aggregate():
                return Scope.of(outer, self._selects.aggregate(operator, scope))
            case s.Extend():
                scope.add(self._selects.relation(operator.select, scope))
            case s.Join():
                self._joins.join(operator, scope, outer)
            case s.Alias():
                return Scope.of(outer, scope.relation(), operator.name)
            case s.Star():
                edited = Scope.of(outer, Relation(self._stars.row(operator, scope)))
                names = {*operator.dropped, *(item.name or "" for item in operator.replaced)}
                names.update(name for pair in operator.renamed for name in pair)
                keys = set(map(fold, names))
                edited.ranges = {key: value for key, value in scope.ranges.items() if key not in keys}
                return edited
            case s.TableCall():
                return Scope.of(outer, self._table_call(operator, outer, scope.star()))
            case s.Pivot() | s.Unpivot() | s.MatchRecognize():
                return Scope.of(outer, Relation(self._reshaping.row(operator, scope)))
        return scope

    def _set_operation(self, first: Relation, operation: s.SetOperation, outer: Scope) -> Relation:
        relations = [first, *(self.query(query, outer) for query in operation.queries)]
        rows = [relation.row for relation in relations]
        self._compare_branches(operation, relations)
        compared = rows if operation.distinct or operation.operator != "UNION" else []
        role = Indirect.GROUP_BY if operation.operator == "UNION" else Indirect.FILTER
        self._usage.filters[role] += compared
        meaning = (operation.operator, operation.distinct, [row.values for row in compared])
        self._labels.clause(meaning, operation.span)
        if operation.operator == "EXCEPT":
            # Its right side supplies no value, though BY NAME it has a say in the columns.
            relations = [_typed_like(first, rows[1:])]
            rows[1:] = [Row.of(row.names, [NULL] * len(row.names)) for row in rows[1:] if not row.rests]
        if operation.by_name:
            return Relation(by_name(rows, operation.by_name, operation.columns))
        if first.value and not all(isinstance(relation.value, Row) for relation in relations):
            return Relation.of_value(either([relation.single() for relation in relations]))
        row = by_position([_as_columns(relation, first) for relation in relations])
        return Relation(row, first.value and row)

    def _compare_branches(self, operation: s.SetOperation, relations: list[Relation]) -> None:
        first, problems = relations[0], self._problems
        for query, relation in zip(operation.queries, relations[1:], strict=True):
            one, other = first.row, relation.row
            if not operation.by_name:
                if not (first.value or relation.value):
                    problems.compare_widths(f"this branch of {operation.operator}", one, other, query.span)
            elif one.rests or other.rests:
                if operation.by_name == "INNER":
                    problems.doubt()  # Which columns they share is not known.
            elif (
                operation.by_name == "STRICT"
                and not operation.columns
                and one.index.keys() != other.index.keys()
            ):
                message = f"The branches of this {operation.operator} BY NAME do not have the same columns."
                remedy = "Give both sides the same columns, or use FULL, LEFT or INNER."
                problems.error(Diagnostic(Code.COLUMN_COUNT, message, remedy, span=query.span))


def _typed_like(left: Relation, others: list[Row]) -> Relation:
    """The left side of EXCEPT. A column has the type that it has in common with the right side's."""
    row = left.row
    if left.value:
        return left
    values = list(row.values)
    for other in others:
        for place, (own, theirs) in enumerate(zip(values, aligned(row, other), strict=True)):
            if is_flat(own.type) and common(own.type, theirs.type) != own.type:
                values[place] = Value((own,), IDENTITY)
    return Relation(Row(row.names, values, row.rests, row.tables))


def _as_columns(relation: Relation, first: Relation) -> Row:
    """Beside a query of one column, a value table is one column too."""
    is_one = not first.value and len(first.row.values) == 1
    return Row([None], [relation.value]) if relation.value and is_one else relation.row
