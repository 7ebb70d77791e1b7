"""Analyzes projects as they are written: BigQuery and the catalog are asked only about their sources."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from dataform_catalog.bigquery.metadata import (
    MetadataSource,
    Reason,
    RoutineMetadata,
    TableMetadata,
    Unavailable,
)
from dataform_catalog.config import Config
from dataform_catalog.dataform.snapshot import Snapshot
from dataform_catalog.diagnostics import Code, Diagnostic
from dataform_catalog.errors import SyncError
from dataform_catalog.lineage.result import Schema
from dataform_catalog.names import TableName
from dataform_catalog.project.action_tracer import TraceCache
from dataform_catalog.project.analyze import analyze
from dataform_catalog.project.model import Project
from dataform_catalog.project.pipeline import Pipeline, Role
from dataform_catalog.project.tables import StoredSchemas

_SWITCHED_ON = ("lineage", "column_lineage", "notebook_lineage", "routine_lineage", "infer_columns")
_SWITCHED_OFF = ("assertion_views", "runtime_lineage")
_NOT_READ = Unavailable(Reason.SWITCHED_OFF)


def pipeline_of(snapshot: Snapshot, config: Config, *, formulas: bool) -> Pipeline:
    """Whatever a sync is set to leave out, a check reads."""
    switches = dict.fromkeys(_SWITCHED_ON, True) | dict.fromkeys(_SWITCHED_OFF, False)
    level = "full" if formulas else "none"
    return Pipeline(snapshot, config.with_section("capabilities", **switches, formulas=level))


@dataclass
class Sources:
    """BigQuery and the catalog know a built table only as it was last run, so its SQL gives its columns."""

    metadata: MetadataSource
    reads_routines: bool
    """Whether routines that the project does not define are read from BigQuery."""
    stored: StoredSchemas | None = None
    failure: Diagnostic | None = None
    """Why BigQuery could not be read."""
    _built: set[TableName] = field(default_factory=set)
    _answers: dict[TableName, TableMetadata | Unavailable] = field(default_factory=dict)

    def analyze(self, *pipelines: Pipeline, formerly_built: Collection[TableName] = ()) -> list[Project]:
        instances = (instance for pipeline in pipelines for instance in pipeline.instances)
        self._built = {instance.entity for instance in instances if instance.role is Role.BUILDER}
        self._built.update(formerly_built)
        cache: TraceCache = {}
        while True:
            projects = [analyze(pipeline, self, self._schemas, cache=cache) for pipeline in pipelines]
            # Only its SQL tells that a script creates a table.
            looked_up = {
                table
                for project in projects
                for table in project.builders.keys() - self._built
                if table not in project.tables or not project.tables[table].inferred
            }
            if not looked_up:
                return projects
            self._built |= looked_up

    def in_bigquery(self, name: TableName) -> TableMetadata | None:
        """Any table that was analyzed, built or not, as it stands now."""
        answer = self._answers.get(name)
        return answer if isinstance(answer, TableMetadata) else None

    def tables(self, names: Collection[TableName]) -> dict[TableName, TableMetadata | Unavailable]:
        unread = [name for name in names if name not in self._answers]
        if unread and self.failure is None:
            with self._noting_failure():
                self._answers |= self.metadata.tables(unread)
        return {
            name: _NOT_READ if name in self._built else self._answers.get(name, _NOT_READ) for name in names
        }

    def routines(self, names: Collection[TableName]) -> dict[TableName, RoutineMetadata | Unavailable]:
        if self.reads_routines and self.failure is None:
            with self._noting_failure():
                return self.metadata.routines(names)
        return dict.fromkeys(names, _NOT_READ)

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except SyncError as error:
            self.failure = Diagnostic(Code.METADATA_UNAVAILABLE, str(error), subject="BigQuery")

    def _schemas(self, names: Collection[TableName]) -> dict[TableName, Schema]:
        stored = self.stored([name for name in names if name not in self._built]) if self.stored else {}
        return {name: schema for name, schema in stored.items() if schema.complete}
