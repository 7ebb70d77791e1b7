"""Puts the parts together. Expressions, joins and queries hold one another, so they meet here."""

from dataform_catalog.lineage.resolving.changing import Changing
from dataform_catalog.lineage.resolving.creating import Creating
from dataform_catalog.lineage.resolving.expressions import Expressions
from dataform_catalog.lineage.resolving.joins import Joins
from dataform_catalog.lineage.resolving.labels import Labels
from dataform_catalog.lineage.resolving.library import Library
from dataform_catalog.lineage.resolving.lookup import Lookup
from dataform_catalog.lineage.resolving.options import only
from dataform_catalog.lineage.resolving.outputs import Outputs
from dataform_catalog.lineage.resolving.problems import Problems
from dataform_catalog.lineage.resolving.queries import Queries
from dataform_catalog.lineage.resolving.reshaping import Reshaping
from dataform_catalog.lineage.resolving.scope import Scope
from dataform_catalog.lineage.resolving.selects import Selects
from dataform_catalog.lineage.resolving.stars import Stars
from dataform_catalog.lineage.resolving.table_functions import TableFunctions
from dataform_catalog.lineage.resolving.tables import ScriptTables
from dataform_catalog.lineage.resolving.usage import Usage
from dataform_catalog.lineage.resolving.user_functions import UserFunctions
from dataform_catalog.lineage.resolving.user_table_functions import UserTableFunctions
from dataform_catalog.lineage.resolving.values import UNTRACED, Relation, Value
from dataform_catalog.lineage.resolving.variables import Binding, Variables
from dataform_catalog.lineage.resolving.writing import Writer
from dataform_catalog.lineage.result import Routines, Tables, Trace
from dataform_catalog.sql import syntax as s


class Resolver:
    """Of one script."""

    def __init__(
        self,
        known: Tables,
        routines: Routines | None,
        default_project: str,
        max_sql_bytes: int,
        with_formulas: bool,
    ) -> None:
        self.max_sql_bytes = max_sql_bytes

        # What the statements build up.
        variables = self.variables = Variables()
        variables.bind("@@project_id", Binding(UNTRACED, options=only(default_project)))
        usage = self.usage = Usage()
        problems = self.problems = Problems()
        outputs = self.outputs = Outputs()
        labels = self.labels = Labels(with_formulas, usage)
        tables = self.tables = ScriptTables(known, default_project, variables, usage, problems)
        library = self.library = Library(routines, max_sql_bytes, tables, variables, problems, labels)

        # Expressions and queries.
        query, table = self.query, self.table
        lookup = Lookup(variables, usage, problems, labels)
        self.functions = UserFunctions(self.value, library, lookup, variables, usage, labels)
        expressions = self.expressions = Expressions(lookup, usage, labels, query, self.functions.call)
        user_call = UserTableFunctions(query, table, expressions, library, lookup, variables, usage).call
        table_call = TableFunctions(
            query, table, user_call, expressions, lookup, tables, usage, problems, labels
        ).call
        reshaping = Reshaping(expressions, usage, problems, labels)
        joins = Joins(query, table, table_call, expressions, reshaping, lookup, usage, problems, labels)
        stars = Stars(expressions, lookup, usage, labels)
        selects = Selects(expressions, stars, usage, labels, variables, problems)
        self._queries = Queries(
            joins, selects, stars, reshaping, expressions, tables, usage, problems, labels, table_call
        )

        # Statements that write.
        writer = self.writer = Writer(tables, variables, outputs, usage, problems)
        self.creating = Creating(query, expressions, writer, tables, variables, outputs, usage, problems)
        self.changing = Changing(query, joins, expressions, lookup, writer, tables, usage, problems, labels)

    def value(self, expression: s.Expression, scope: Scope) -> Value:
        return self.expressions.value(expression, scope)

    def query(self, query: s.Query, outer: Scope) -> Relation:
        return self._queries.query(query, outer)

    def table(self, path: s.Path, scope: Scope) -> Relation:
        return self._queries.table(path, scope)

    def begin(self) -> Scope:
        """Starts a statement."""
        self.problems.faults += self.problems.holes
        self.usage.rows, self.problems.holes = [], []
        return Scope(None)

    def trace(self) -> Trace:
        self.begin()
        trace = self.outputs.trace(self.usage, self.problems, self.labels.is_on)
        trace.calls = self.library.not_entered
        return trace
