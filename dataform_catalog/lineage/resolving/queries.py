"""The columns of a query."""

from dataform_catalog.diagnostics import Span
from dataform_catalog.lineage.resolving.joins import JoinResolver
from dataform_catalog.lineage.resolving.merging import by_name, by_position, cell, either, feed
from dataform_catalog.lineage.resolving.reshaping import reshaped
from dataform_catalog.lineage.resolving.scope import Cte, Scope, check_width
from dataform_catalog.lineage.resolving.values import NULL, Relation, Rest, Row, Value
from dataform_catalog.names import fold
from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.tokens import SqlError

_Aliases = list[tuple[str | None, Value]]


class QueryResolver(JoinResolver):
    def query(self, query: s.Query, outer: Scope, recursive: Cte | None = None) -> Relation:
        """`recursive` is the CTE that this query defines, when its later branches may read it."""
        if query.ctes:
            outer = self._with(query.ctes, outer)
        start = query.start
        if isinstance(start, list):
            scope = self.joins(start, outer)
        else:
            if isinstance(start, s.Select):
                relation = self._select(start, self.joins(start.source or [], outer))
            else:
                relation = self.query(start, outer, None if query.operators else recursive)
            if not query.operators:
                return relation
            scope = Scope.of(outer, relation)
        for step in query.operators:
            if recursive and isinstance(step, s.SetOperation):
                scope = Scope.of(outer, self._recursion(recursive, scope.relation(), step, outer))
            elif isinstance(step, s.With):
                outer = scope.parent = self._with(step, outer)
            else:
                scope = self._step(step, scope, outer)
        return scope.relation()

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
        rows, self.rows = self.rows, []
        cte.rows = Value(self.rows)
        cte.relation = self.query(cte.query, cte.scope, cte if recursive else None)
        self.rows = rows

    def read_cte(self, cte: Cte) -> Relation:
        if not cte.rows:
            self._define(cte, recursive=True)
        if not cte.relation or not cte.rows:
            raise SqlError("a recursive CTE reads itself before its UNION")
        self.rows.append(cte.rows)
        return cte.relation

    def _recursion(self, cte: Cte, base: Relation, step: s.SetOperation, outer: Scope) -> Relation:
        so_far = cell(base.value or base.row)
        cte.relation = (
            Relation(so_far) if isinstance(so_far, Row) and not base.value else Relation.of_value(so_far)
        )
        result = self._set_operation(base, step, outer)
        if len(result.row.values) == len(base.row.values):
            feed(so_far, result.value or result.row)
        return result

    def _step(self, step: s.QueryOperator, scope: Scope, outer: Scope) -> Scope:
        match step:
            case s.SetOperation():
                return Scope.of(outer, self._set_operation(scope.relation(), step, outer))
            case s.Filter():
                self.values(step.expressions, scope)
                if step.kind == "DISTINCT":
                    self.used.append(scope.star())
            case s.Order():
                self.values(step.keys, scope)
            case s.Aggregate():
                return Scope.of(outer, self._select(step.select, scope))
            case s.Select():
                return Scope.of(outer, self._select(step, scope))
            case s.Extend():
                scope.add(self._select(step.select, scope))
            case s.Join():
                self.join(step, scope, outer)
            case s.Alias():
                return Scope.of(outer, scope.relation(), step.name)
            case s.Star():
                edited = Scope.of(outer, Relation(self._star(step, scope)))
                names = {*step.dropped, *(item.name or "" for item in step.replaced)}
                names.update(name for pair in step.renamed for name in pair)
                keys = set(map(fold, names))
                edited.ranges = {key: value for key, value in scope.ranges.items() if key not in keys}
                return edited
            case s.TableCall():
                return Scope.of(outer, self.table_call(step, outer, scope.star()))
            case s.Pivot() | s.Unpivot() | s.MatchRecognize():
                return Scope.of(outer, Relation(reshaped(self, step, scope)))
        return scope

    def _set_operation(self, first: Relation, step: s.SetOperation, outer: Scope) -> Relation:
        relations = [first, *(self.query(query, outer) for query in step.queries)]
        rows = [relation.row for relation in relations]
        if step.distinct or step.operator != "UNION":
            self.used += rows
        if step.operator == "EXCEPT":
            # Its right side supplies no value, though BY NAME it has a say in the columns.
            relations = relations[:1]
            rows[1:] = [Row.of(row.names, [NULL] * len(row.names)) for row in rows[1:] if not row.rests]
        if step.by_name:
            return Relation(by_name(rows, step.by_name, step.columns))
        if first.value:
            return Relation.of_value(either([relation.single() for relation in relations]))
        return Relation(by_position([_as_columns(relation, first) for relation in relations]))

    def _select(self, select: s.Select, scope: Scope) -> Relation:
        scope.windows = select.windows
        if select.where:
            self.value(select.where, scope)
        row, aliases = self._select_list(select.items, scope)
        if later := select.later:
            self._later_clauses(later, aliases, scope)
        if select.distinct:
            self.used.append(row)
        if not select.packing:
            return Relation(row)
        return Relation(row, row) if select.packing == "STRUCT" else Relation.of_value(Relation(row).single())

    def _later_clauses(self, expressions: list[s.Expression], aliases: _Aliases, scope: Scope) -> None:
        named = {name.lower(): value for name, value in aliases if name}
        later = Scope(scope)
        # After `SELECT o.a AS o`, a bare `o` is the alias, and `o.b` is still the table's.
        later.ranges = {key: value for key, value in named.items() if key not in scope.ranges}
        for expression in expressions:
            is_bare = isinstance(expression, s.Path) and len(parts := expression.parts) == 1
            if is_bare and (value := named.get(parts[0].lower())):
                self.used.append(value)
            else:
                self.value(expression, later)

    def _select_list(self, items: list[s.Item | s.Star], scope: Scope) -> tuple[Row, _Aliases]:
        """The row, and the names that later clauses see in it."""
        names: list[str | None] = []
        values: list[Value] = []
        stars: list[Row] = []
        aliases: _Aliases = []
        for item in items:
            if isinstance(item, s.Item):
                value = self.value(item.expression, scope)
                names.append(item.name)
                values.append(value)
                aliases.append((item.name, value))
                continue
            row = self._star(item, scope)
            if item.base or item.replaced or item.dropped:
                aliases += zip(row.names, row.values, strict=True)
            if len(items) == 1:
                return row, aliases
            stars.append(row)
            names += row.names
            values += row.values
            check_width(values)
        if not stars:
            return Row(names, values), aliases
        rests = tuple(rest for row in stars for rest in row.rests)
        tables = Value([row.tables for row in stars])
        return Row(names, values, tuple(dict.fromkeys(rests)), tables), aliases

    def _star(self, star: s.Star, scope: Scope) -> Row:
        row = self._fields(star.base, scope) if star.base else scope.star()
        if not (star.dropped or star.replaced or star.renamed):
            return row
        edits = {fold(old): (new, self.field(row, old, star.span)) for old, new in star.renamed}
        self.used += [value for _, value in edits.values()]
        for item in star.replaced:
            if not item.name:
                raise SqlError("an item of REPLACE has no name", star.span)
            edits[fold(item.name)] = (item.name, self.value(item.expression, scope))
        for name in (*star.dropped, *(item.name or "" for item in star.replaced)):
            self._mention(row, name, star.span)
        return _edited(row.without(frozenset(map(fold, star.dropped))), edits)

    def _mention(self, row: Row, name: str, at: Span) -> None:
        """EXCEPT and REPLACE apply to every column of a name, so there may well be several."""
        key = fold(name)
        if key in row.index:
            self.used += [v for n, v in zip(row.names, row.values, strict=True) if n and n.lower() == key]
        elif len(row.candidates(key)) <= 1:
            self.used.append(self.field(row, name, at))

    def _fields(self, base: s.Expression, scope: Scope) -> Row:
        if isinstance(base, s.Path) and len(base.parts) == 1:
            # Not a use of the whole row: the star may only pass columns that nobody reads.
            value = self.name(base.parts[0], scope, base.span)
            if not isinstance(value, Row):
                self.used.append(value)
        else:
            value = self.value(base, scope)
        return value.row() or Row.open(value)


def _as_columns(relation: Relation, first: Relation) -> Row:
    """Beside a query of one column, a value table is one column too."""
    return Row([None], [relation.value]) if relation.value and len(first.row.values) == 1 else relation.row


def _edited(row: Row, edits: dict[str, tuple[str, Value]]) -> Row:
    if not edits:
        return row
    unlisted = [edit for key, edit in edits.items() if key not in row.index]
    rests = {rest: Rest(rest.whole, rest.excluded.union(edits)) for rest in row.rests}
    names: list[str | None] = []
    values: list[Value] = []
    for name, value in zip(row.names, row.values, strict=True):
        if type(value) is Rest:
            value = rests[value]
            if unlisted:
                # They stand somewhere among the unknown columns.
                names += [None, *(name for name, _ in unlisted)]
                values += [value, *(value for _, value in unlisted)]
                unlisted = []
        elif name and fold(name) in edits:
            name, value = edits[fold(name)]
        names.append(name)
        values.append(value)
    names += [name for name, _ in unlisted]
    values += [value for _, value in unlisted]
    return Row(names, values, tuple(rests.values()), row.tables)
