"""Records the BigQuery jobs that a notebook starts as lineage."""

import re
from dataclasses import replace
from functools import partial

from dataform_catalog.diagnostics import Code, Diagnostic
from dataform_catalog.lineage.notebooks.python_values import Thing, Value
from dataform_catalog.lineage.result import UNKNOWN, Routines, Schema, TableEdge, Tables, Trace
from dataform_catalog.lineage.tracer import trace_script
from dataform_catalog.names import TableName

_UNKNOWN_PROJECT = "project-unknown-until-it-runs"
_RESULT = TableName(_UNKNOWN_PROJECT, "notebook", "result")
_TABLE = re.compile(r"(?:((?:[a-z0-9.-]+:)?[\w-]+)[.:])?([\w-]+\.\w+|\w+)\.([\w -]+\*?)(?:\$\w+)?")


class Jobs:
    """Every method takes what is known of the code's values, and reports what is not known as a gap."""

    def __init__(
        self,
        tables: Tables,
        default_project: str,
        max_sql_bytes: int,
        formulas: bool,
        routines: Routines | None,
    ) -> None:
        self.place = ""
        """Where in the notebook the code is, for gaps."""
        self.is_conditional = False
        self._tables = tables
        self.default_project = default_project
        self._trace_script = partial(
            trace_script, max_sql_bytes=max_sql_bytes, formulas=formulas, routines=routines
        )
        self._traces: list[Trace] = []
        self._results: dict[tuple[object, ...], frozenset[TableName]] = {}

    def trace(self) -> Trace:
        """All that was recorded."""
        return Trace.merged(self._traces)

    def gap(self, code: Code, message: str, target: TableName | None = None) -> None:
        self._record(Trace(gaps=[Diagnostic(code, message, target=target)]))

    def query(self, sql: Value, project: Value, destination: Value = None) -> Thing:
        """Returns the query's result."""
        target = None if destination is None else self._table(destination, project)
        if not isinstance(sql, str):
            self._unresolved("The SQL", target)
            if target:
                self._write(frozenset(), target)
            return Thing()
        in_project = self._project(project)
        # Loops and functions bring the same query back.
        key = (sql, in_project, target, self.is_conditional)
        if key not in self._results:
            self._results[key] = self._trace_sql(sql, in_project, target)
        return Thing(self._results[key])

    def query_or_read(self, given: Value, project: Value, destination: Value = None) -> Thing:
        """`read_gbq` and `%%bigquery` take a single word for a table's name."""
        if isinstance(given, str) and len(given.split(maxsplit=1)) == 1:
            return self.read(given, project)
        return self.query(given, project, destination)

    def read(self, name: Value, project: Value) -> Thing:
        if not (table := self._table(name, project)):
            return Thing()
        self._record(Trace(reads={table: set()}, starred={table}))
        return Thing(frozenset({table}))

    def write(self, sources: frozenset[TableName], name: Value, project: Value) -> None:
        if table := self._table(name, project):
            self._write(sources, table)

    def _write(self, sources: frozenset[TableName], table: TableName) -> None:
        edges = {TableEdge(source, table) for source in sources - {table}}
        self._record(Trace(table_edges=edges, writes={table: UNKNOWN}))

    def _trace_sql(self, sql: str, project: str, target: TableName | None) -> frozenset[TableName]:
        tables = _WatchedTables(self._tables)
        into = partial(self._trace_script, (), sql, (), tables, default_project=project)
        trace = into(target=target)
        is_script = bool(trace.writes.keys() - {target})
        if tables.homeless:
            self._unresolved("The project of a table that the SQL names", None if is_script else target)
            trace = _without(trace, tables.homeless)
        self._record(trace)
        if not is_script:
            return frozenset(trace.reads)
        # A script's result is its last query, whatever else it reads.
        edges = into(target=_RESULT).table_edges
        return frozenset(edge.source for edge in edges if edge.target == _RESULT) - tables.homeless

    def _record(self, trace: Trace) -> None:
        if self.is_conditional:
            trace.conditional = {*trace.table_edges, *trace.column_edges}
        trace.gaps = [replace(gap, message=f"{self.place}: {gap.message}") for gap in trace.gaps]
        self._traces.append(trace)

    def _project(self, project: Value) -> str:
        if project in (None, ""):
            return self.default_project
        return project.lower() if isinstance(project, str) else _UNKNOWN_PROJECT

    def _table(self, name: Value, project: Value) -> TableName | None:
        if not isinstance(name, str):
            self._unresolved("A table's name")
        elif not (parts := _TABLE.fullmatch(name.strip().strip("`"))):
            self.gap(
                Code.UNRESOLVED_PARAMETER,
                "A table's name is not of the form project.dataset.table. Give the name in full.",
            )
        elif (in_project := self._project(parts[1] or project)) == _UNKNOWN_PROJECT:
            self._unresolved("A table's project")
        else:
            return self._tables.look_up(TableName(in_project, parts[2], parts[3]))[0]
        return None

    def _unresolved(self, what: str, target: TableName | None = None) -> None:
        message = f"{what} is known only when the notebook runs. Build it from constants to have it traced."
        self.gap(Code.UNRESOLVED_PARAMETER, message, target)


def _without(trace: Trace, tables: set[TableName]) -> Trace:
    return replace(
        trace.without(tables),
        gaps=[gap for gap in trace.gaps if tables.isdisjoint((gap.target, gap.table))],
        writes={table: schema for table, schema in trace.writes.items() if table not in tables},
    )


class _WatchedTables:
    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self.homeless: set[TableName] = set()
        """Those whose project is not known."""

    def look_up(self, name: TableName) -> tuple[TableName, Schema]:
        if name.project != _UNKNOWN_PROJECT:
            return self._tables.look_up(name)
        self.homeless.add(name)
        return name, UNKNOWN
