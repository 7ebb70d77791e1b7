"""Hands an action's code to the tracer. A trace is reused until a table or routine that it used changes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypedDict

from dataform_catalog.config import Config
from dataform_catalog.dataform.snapshot import Kind, Script
from dataform_catalog.diagnostics import Code, Diagnostic
from dataform_catalog.lineage import trace_body, trace_script
from dataform_catalog.lineage.notebooks import trace_notebook
from dataform_catalog.lineage.preparations import trace_preparation
from dataform_catalog.lineage.result import UNKNOWN, Schema, Tables, Trace
from dataform_catalog.names import TableName
from dataform_catalog.project.pipeline import ROUTINE_TYPES, ActionInstance
from dataform_catalog.project.routines import KnownRoutines
from dataform_catalog.project.tables import KnownTables

Widen = Callable[[TableName, Schema], Schema]

_NO_CODE = Diagnostic(
    Code.SQL_NOT_ANALYZED, "The compilation holds no code for it, as when it is compiled at run time."
)


@dataclass(slots=True)
class _Lookups:
    tables: KnownTables
    building: TableName | None
    widen: Widen | None = None
    answers: dict[TableName, tuple[TableName, Schema]] = field(default_factory=dict)

    def look_up(self, name: TableName) -> tuple[TableName, Schema]:
        if name == self.building and self.tables.facts[name].inferred:
            return name, UNKNOWN  # Its columns come from this very query.
        table, schema = self.answers[name] = self.tables.look_up(name)
        return table, self.widen(table, schema) if self.widen and not schema.complete else schema


@dataclass(slots=True)
class _Calls:
    routines: KnownRoutines
    environment: str
    answers: dict[TableName, str | None] = field(default_factory=dict)

    def look_up(self, name: TableName) -> str | None:
        self.answers[name] = self.routines.look_up(self.environment, name)
        return self.answers[name]


class _Traced(NamedTuple):
    """A trace, with the answers that it rests on."""

    trace: Trace
    tables: dict[TableName, tuple[TableName, Schema]]
    routines: dict[TableName, str | None]


TraceCache = dict[object, _Traced]
"""Two versions of a project can share one, if they have the same settings."""


class _AlreadyKnown(NamedTuple):
    tables: KnownTables

    def look_up(self, name: TableName) -> tuple[TableName, Schema]:
        return self.tables.peek(name)


class _Options(TypedDict):
    default_project: str
    max_sql_bytes: int
    formulas: bool
    routines: _Calls | None


class ActionTracer:
    def __init__(
        self, config: Config, tables: KnownTables, routines: KnownRoutines, cache: TraceCache
    ) -> None:
        self._config = config
        self._tables = tables
        self._routines = routines
        self._cache = cache

    def load_named(self) -> bool:
        """Reads the tables and routines that traces have named since the last time. Tells if any were."""
        return self._tables.load_mentioned() | self._routines.load_called()

    def traces(self, instance: ActionInstance, widen: Widen | None = None) -> Iterator[Trace]:
        """One for each script, traced when asked for: an incremental form reads what the full one gave.

        `widen` may add columns to a table whose own are not all known.
        """
        action = instance.action
        sources: Sequence[Script | str] = action.scripts if action.contents is None else [action.contents]
        for index, source in enumerate(sources):
            yield self._trace(instance, source, index > 0, (), widen)
        if not sources:
            yield Trace(gaps=[_NO_CODE])

    def also_selecting(self, instance: ActionInstance, columns: Sequence[str]) -> list[Trace]:
        """As if the stars of its queries were known to give these columns."""
        scripts = (script for script in instance.action.scripts if script.query)
        return [self._trace(instance, script, False, tuple(columns), None) for script in scripts]

    def bodies(self, instance: ActionInstance) -> Trace | None:
        """Of the stored routines that it creates. A table that only they name is never read."""
        project, limit = instance.environment.default_project, self._config.limits.max_sql_bytes
        traces = [
            trace_body(definition, _AlreadyKnown(self._tables), default_project=project, max_sql_bytes=limit)
            for definition in instance.definitions
            if definition.name and definition.type in ROUTINE_TYPES
        ]
        return Trace.merged(traces) if traces else None

    def of_texts(self, instance: ActionInstance, texts: Sequence[str], tables: Tables, project: str) -> Trace:
        """Of other statements than the action's own, such as those that it ran."""
        return trace_script(texts, None, (), tables, target=None, **self._options(instance, project))

    def _options(self, instance: ActionInstance, project: str) -> _Options:
        capabilities = self._config.capabilities
        return _Options(
            default_project=project,
            max_sql_bytes=self._config.limits.max_sql_bytes,
            formulas=capabilities.formulas != "none" and instance.moves_data,
            routines=_Calls(self._routines, instance.environment.name)
            if capabilities.routine_lineage
            else None,
        )

    def _trace(
        self,
        instance: ActionInstance,
        source: Script | str,
        appends: bool,
        also: tuple[str, ...],
        widen: Widen | None,
    ) -> Trace:
        action, project = instance.action, instance.environment.default_project
        fills_target = instance.moves_data and action.kind not in (Kind.OPERATIONS, Kind.NOTEBOOK)
        target = action.target if fills_target else None
        key = (source, target, project, appends, also, action.kind)
        if not widen and (traced := self._cache.get(key)) and self._still_holds(traced, instance):
            return traced.trace
        tables = _Lookups(self._tables, None if appends else target, widen)
        options = self._options(instance, project)
        if isinstance(source, Script):
            trace = trace_script(
                source.before,
                source.query,
                source.after,
                tables,
                target=target,
                appends=appends,
                tests=action.kind is Kind.ASSERTION,
                also_selects=also,
                **options,
            )
        elif target:
            trace = trace_preparation(source, tables, target=target, **options)
        else:
            trace = trace_notebook(source, tables, **options)
        if not widen:
            calls = options["routines"]
            self._cache[key] = _Traced(trace, tables.answers, calls.answers if calls else {})
        return trace

    def _still_holds(self, traced: _Traced, instance: ActionInstance) -> bool:
        environment = instance.environment.name
        return all(self._tables.look_up(name) == answer for name, answer in traced.tables.items()) and all(
            self._routines.look_up(environment, name) == text for name, text in traced.routines.items()
        )
