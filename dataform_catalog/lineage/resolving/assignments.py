"""What statements put into variables."""

from collections.abc import Callable

from dataform_catalog.lineage.resolving.constants import Constants
from dataform_catalog.lineage.resolving.merging import aligned
from dataform_catalog.lineage.resolving.options import Struct, field_at, only
from dataform_catalog.lineage.resolving.resolver import Resolver
from dataform_catalog.lineage.resolving.values import NULL, Hole, Row
from dataform_catalog.lineage.resolving.variables import Binding, Temp, function_key
from dataform_catalog.lineage.shapes import is_known
from dataform_catalog.sql import commands as c
from dataform_catalog.sql import syntax as s

UNSET = Binding(NULL, options=only(None))
_LEAST_PASS = 100
"""What a pass of a loop counts as, in characters, however short it is."""


class Assignments:
    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver
        self._variables = resolver.variables
        self._constants = Constants(resolver.max_sql_bytes, resolver.functions.inlined)
        self._repeatable = resolver.max_sql_bytes // 4
        """How much more text loops may repeat. Nested ones multiply it."""
        self.declared: list[str] = []
        """The variables of the innermost block, which end with it."""

    def binding(self, expression: s.Expression) -> Binding:
        """As a statement of its own, so that it holds only the tables that it reads itself."""
        value = self._resolver.expressions.labelled(expression, self._resolver.begin())
        options = self._constants.options(expression, self._variables.bindings)
        return Binding(value, self._resolver.writer.all_rows(), options)

    def declare(self, declare: c.Declare) -> None:
        binding = self.binding(declare.value) if declare.value else UNSET
        for name in declare.names:
            self.declared.append(name.lower())
            self._variables.bind(name.lower(), binding.typed(declare.type))

    def for_each(self, loop: c.ForEach) -> None:
        self.declared.append(loop.name.lower())
        relation = self._resolver.query(loop.query, self._resolver.begin())
        binding = Binding(relation.value or relation.row, self._resolver.writer.all_rows())
        self._variables.bind(loop.name.lower(), binding)

    def unroll(self, loop: c.Block, body: Callable[[], None]) -> bool:
        """Runs a loop over constant texts pass by pass, so that each has its own. False if passes remain."""
        inside = list(c.simple_statements([loop]))
        if any(isinstance(statement, c.Leave) for statement in inside):
            return False
        size = sum(statement.span.end - statement.span.start for statement in inside)
        match loop.kind, loop.heads:
            case "FOR", [c.ForEach() as head]:
                return self._unroll_rows(head, body, size)
            case "WHILE", [c.Evaluate(condition)] if _counts_to_a_length(condition):
                return self._unroll_while(condition, body, size)
        return False

    def _unroll_rows(self, head: c.ForEach, body: Callable[[], None], size: int) -> bool:
        rows = self._constants.rows(head.query, self._variables.bindings) or []
        whole = self._variables.bindings.get(head.name.lower())
        has_texts = any(isinstance(value, str | tuple | Struct) for row in rows for value in row.values)
        if not whole or not has_texts or not self._may_repeat(len(rows) * size):
            return False
        for row in rows:
            self._variables.bind(head.name.lower(), whole._replace(options=only(row)))
            body()
        return True

    def _unroll_while(self, condition: s.Expression, body: Callable[[], None], size: int) -> bool:
        has_run = False
        while holds := self._constants.holds(condition, self._variables.bindings):
            if not self._may_repeat(size):
                return False
            body()
            has_run = True
        return has_run and holds is False

    def _may_repeat(self, size: int) -> bool:
        self._repeatable -= max(size, _LEAST_PASS)
        return self._repeatable >= 0

    def assign(self, assign: c.Assign) -> None:
        names, expression = assign.names, assign.value
        if len(names) == 1:
            self.set(names[0], self.binding(expression))
        elif isinstance(expression, s.StructOf) and len(expression.fields) == len(names):
            bindings = [self.binding(item.expression) for item in expression.fields]
            for name, binding in zip(names, bindings, strict=True):
                self.set(name, binding)
        else:
            self.spread(names, self.binding(expression))

    def set(self, name: str, binding: Binding) -> None:
        old = self._variables.bindings.get(name.lower())
        type_ = old.value.type if old and is_known(old.value.type) else None
        self._variables.bind(name.lower(), binding.typed(type_))

    def spread(self, names: list[str], binding: Binding) -> None:
        """A struct's fields, or a row's columns, go to as many variables."""
        row, count = binding.value.row(), len(names)
        values = aligned(Row([None] * count, [NULL] * count), row) if row else [binding.value] * count
        for place, (name, value) in enumerate(zip(names, values, strict=True)):
            self.set(name, Binding(value, binding.rows, field_at(binding.options, place)))

    def spoil(self, filled: c.Filled, hole: Hole) -> None:
        """Marks what a statement that could not be traced fills, so that its readers report it too."""
        resolver = self._resolver
        if isinstance(filled, c.CreateRoutine):
            resolver.library.create(filled, is_read=False)
            filled = [function_key(".".join(filled.name.parts))] if filled.temporary else None
        if isinstance(filled, list):
            for name in filled:
                self._variables.bind(name.lower(), Binding(hole, hole))
        elif isinstance(filled, c.Create | s.Path):
            table = resolver.writer.destination(filled)
            if not isinstance(table, Temp):
                resolver.writer.add_to(table, [])
                resolver.tables.doubtful.add(table)
            elif isinstance(filled, c.Create):
                self._variables.bind(table.key, Binding(Row.open(hole), hole))
            else:
                resolver.writer.add_to(table, [(name, hole) for name in resolver.tables.read(table).names])


def _counts_to_a_length(condition: s.Expression) -> bool:
    return any(isinstance(node, s.Call) and node.name == "ARRAY_LENGTH" for node in s.walk(condition))


def changed_in(loop: c.Block, by_call: Callable[[c.CallProcedure], list[str]]) -> set[str]:
    """The variables that a loop may change, which are no constants in it."""
    names: list[str] = []
    for statement in c.simple_statements([loop]):
        if isinstance(statement, c.CallProcedure):
            names += by_call(statement)
        elif isinstance(filled := c.filled_by(statement), list) and not isinstance(statement, c.Declare):
            names += filled
    return {name.lower() for name in names}
