"""EXECUTE IMMEDIATE of texts that are built from constants."""

from collections.abc import Callable, Iterator
from functools import partial

from dataform_catalog.diagnostics import Code
from dataform_catalog.lineage.resolving import control_flow
from dataform_catalog.lineage.resolving.assignments import Assignments
from dataform_catalog.lineage.resolving.options import only, texts_of, without_branches
from dataform_catalog.lineage.resolving.resolver import Resolver
from dataform_catalog.lineage.resolving.values import IDENTITY, Hole, Value
from dataform_catalog.lineage.resolving.variables import Binding
from dataform_catalog.names import fold
from dataform_catalog.sql import commands as c
from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.reader import read_script
from dataform_catalog.sql.tokens import SqlError

_MAX_DEPTH = 8

Run = Callable[[list[c.Statement]], None]


class DynamicSql:
    def __init__(self, resolver: Resolver, assignments: Assignments, run: Run) -> None:
        self._variables = resolver.variables
        self._problems = resolver.problems
        self._outputs = resolver.outputs
        self._assignments = assignments
        self._run = run
        self._budget = resolver.max_sql_bytes
        self._depth = 0
        self.result: Binding | None = None
        """The last query's, for INTO."""

    def execute(self, execute: c.Execute) -> None:
        options = self._assignments.binding(execute.text).options
        if without_branches(options) == only(None) and self._outputs.conditional:
            return  # As after `IF name IS NOT NULL`. A text that is NULL does not run.
        texts = texts_of(options)
        place = self._problems.places.of(execute.span)
        if not texts:
            message = (
                f"The text of the EXECUTE IMMEDIATE at {place} is not built from constants, so what it reads "
                "and writes is unknown."
            )
            remedy = "Pass changing values with USING, or build the SQL in JavaScript."
            hole = Hole.at(execute.span, Code.UNRESOLVED_PARAMETER, message, remedy)
            self._problems.unattributed.append(hole)
            self._assignments.spoil(execute.into, hole)
            return
        self._budget -= sum(map(len, texts))
        if self._budget < 0 or self._depth >= _MAX_DEPTH:
            raise SqlError("its dynamic SQL is past limits.maxSqlBytes, or nested too deep", execute.span)
        if not isinstance(execute.text, s.Constant) or execute.span.sql in self._problems.spliced:
            self._problems.spliced.update(texts)
        parameters = {}
        for position, item in enumerate(execute.using, start=1):
            binding = parameters[f"?{position}"] = self._assignments.binding(item.expression)
            parameters[f"@{(item.name or '').lower()}"] = binding
        runs = [partial(self._run_text, text, place, parameters, execute.into) for text in texts]
        with self._outputs.conditionally(len(runs) > 1):
            control_flow.branches(self._variables, runs)

    def _run_text(self, text: str, place: str, parameters: dict[str, Binding], into: list[str]) -> None:
        problems = self._problems
        for key, binding in parameters.items():
            self._variables.bind(key, binding)
        self.result, self._depth = None, self._depth + 1
        faults = len(problems.faults)
        problems.places.add(text, f"the dynamic SQL at {place}", from_literals=True)
        statements = read_script([text])
        if text in problems.spliced:
            problems.literal_names.update(map(fold, _new_names(statements)))
        self._run(statements)
        self._depth -= 1
        for key in parameters:
            self._variables.bind(key, None)
        if into:
            failure = Value([*problems.faults[faults:], *problems.holes], IDENTITY, None)
            self._assignments.spread(into, self.result or Binding(failure, failure))


def _new_names(statements: list[c.Statement]) -> Iterator[str]:
    """Those that it gives to columns, which later statements can come upon."""
    for node in s.walk(statements):
        if isinstance(node, s.Item) and node.name and node.name != s.implicit_name(node.expression):
            yield node.name
        elif isinstance(node, c.Create | c.Alter):
            yield from (name for name, _ in (node.columns if isinstance(node, c.Create) else node.added))
