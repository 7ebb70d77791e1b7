"""Table functions that users define. A body is resolved anew at each call, so two calls never mix."""

from dataclasses import dataclass

from dataform_catalog.diagnostics import Span
from dataform_catalog.lineage.resolving.expressions import Expressions, ResolveQuery
from dataform_catalog.lineage.resolving.joins import ResolveTable
from dataform_catalog.lineage.resolving.library import Library, matched
from dataform_catalog.lineage.resolving.lookup import Lookup
from dataform_catalog.lineage.resolving.merging import retyped
from dataform_catalog.lineage.resolving.scope import Cte, Scope
from dataform_catalog.lineage.resolving.usage import Usage
from dataform_catalog.lineage.resolving.values import CONSTANT, UNTRACED, Hole, Relation, Row, Value
from dataform_catalog.lineage.resolving.variables import Binding, Variables
from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.types import Type

_KIND = "table function"
_Argument = tuple[Relation | Value, Value]
"""A table or a scalar, and what leads to the tables that were read for it."""


@dataclass(slots=True)
class UserTableFunctions:
    _query: ResolveQuery
    _table: ResolveTable
    _expressions: Expressions
    _library: Library
    _lookup: Lookup
    _variables: Variables
    _usage: Usage

    def call(self, call: s.TableCall, scope: Scope, piped: Row | None) -> Relation:
        routine = self._library.find(call.name, call.span)
        arguments = [self._argument(argument, scope) for argument in call.arguments]
        names = [argument.name for argument in call.arguments]
        if piped:
            modes = [parameter.mode for parameter in routine.definition.parameters] if routine else []
            at = modes.index("TABLE") if "TABLE" in modes else 0
            arguments.insert(at, (Relation(piped), CONSTANT))
            names.insert(at, None)
        pairs = routine and matched(routine, arguments, {at: name for at, name in enumerate(names) if name})
        if not routine or pairs is None or not isinstance(body := routine.definition.body, s.Query):
            return self._not_entered(self._library.unknown(_KIND, call.name, call.span, routine), arguments)
        if refusal := self._library.refusal(_KIND, routine, call.span):
            return self._not_entered(refusal, arguments)
        inner, scalars = Scope(None), {}
        inner.ctes = {}
        for parameter, (given, rows) in pairs:
            if parameter.mode != "TABLE":
                value = given.single() if isinstance(given, Relation) else given
                scalars[parameter.name.lower()] = Binding(retyped(value, parameter.type), rows)
                continue
            table = given if isinstance(given, Relation) else Relation(Row.open(given))
            table = self._declared(table, parameter.type, call.span)
            inner.ctes[parameter.name.lower()] = Cte(body, inner, table, rows)
        with self._library.entering(routine):
            for key, binding in scalars.items():
                self._variables.bind(key, binding)
            return self._declared(self._query(body, inner), routine.definition.returns, body.span)

    def _argument(self, argument: s.Argument, scope: Scope) -> _Argument:
        with self._usage.apart() as rows:
            if isinstance(argument.table, s.Path):
                return self._table(argument.table, scope), rows
            if argument.table:
                return self._query(argument.table, scope), rows
            return self._expressions.labelled(argument.value, scope) if argument.value else UNTRACED, rows

    def _declared(self, table: Relation, type_: Type | None, span: Span) -> Relation:
        """Only the columns that `TABLE<...>` lists, which are matched by name."""
        if not type_ or not type_.fields or not all(name for name, _ in type_.fields):
            return table
        values = [self._lookup.field(table.row, name or "", span) for name, _ in type_.fields]
        self._usage.named += values
        coerced = [
            value if not one.type or one.type.is_flat else retyped(value, one.type)
            for one, value in zip(type_.fields, values, strict=True)
        ]
        return Relation(Row([name for name, _ in type_.fields], coerced))

    def _not_entered(self, hole: Hole, arguments: list[_Argument]) -> Relation:
        self._usage.shown += [given.row for given, _ in arguments if isinstance(given, Relation)]
        self._usage.rows += [*(rows for _, rows in arguments), hole]
        return Relation(Row.open(hole))
