"""Reads the two versions of a project that `diff` compares."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from dataform_catalog.bigquery.metadata import (
    MetadataSource,
    Reason,
    RoutineMetadata,
    TableMetadata,
    Unavailable,
)
from dataform_catalog.config import Config
from dataform_catalog.dataform.compilation import Reading
from dataform_catalog.dataform.graph_actions import translate_graph
from dataform_catalog.dataform.local import local_name, read_graph
from dataform_catalog.dataform.snapshot import Snapshot
from dataform_catalog.errors import SyncError
from dataform_catalog.insight.diff.ddl import created_tables
from dataform_catalog.lineage.result import UNKNOWN, Schema, Trace, Transformation
from dataform_catalog.names import ColumnName, RepositoryName, TableName, fold
from dataform_catalog.project.analyze import analyze
from dataform_catalog.project.model import Project
from dataform_catalog.project.pipeline import ActionInstance, Pipeline, Role
from dataform_catalog.project.tables import StoredSchemas

_FROM_THE_SQL = dict.fromkeys(("lineage", "column_lineage", "notebook_lineage", "infer_columns"), True)
_NOT_READ = Unavailable(Reason.SWITCHED_OFF)


def folded(column: ColumnName) -> ColumnName:
    return ColumnName(column.table, fold(column.name))


def code_of(instance: ActionInstance) -> list[str]:
    """Its SQL, or a notebook's or data preparation's text."""
    scripts = instance.action.scripts
    sql = (text for one in scripts for text in (*one.before, one.query, *one.after))
    return list(filter(None, (*sql, instance.action.contents)))


@dataclass(frozen=True)
class Compiled:
    pipeline: Pipeline
    errors: tuple[tuple[str, str], ...]
    """Each a file and a message."""


def compile_version(config: Config, name: RepositoryName | None = None) -> Compiled:
    """Reads the one path that `config` names. Under one `name`, two versions agree on action ids."""
    (repository,) = config.dataform.local
    ((environment, source),) = repository.environments.items()
    own_name = local_name(repository, config)
    compilation = translate_graph(read_graph(source, config.limits.max_file_bytes), own_name.project)
    reading = Reading()
    reading.read_all([environment], lambda _: True, lambda _: compilation)
    snapshot = Snapshot(
        name or own_name, tuple(reading.environments), warnings=tuple(sorted(reading.warnings))
    )
    pipeline = Pipeline(snapshot, config.with_section("capabilities", **_FROM_THE_SQL, assertion_views=False))
    return Compiled(pipeline, tuple((error.file or "", error.message) for error in compilation.errors))


class Version:
    """Columns are folded, except where they are given with their spelling."""

    def __init__(self, compiled: Compiled, project: Project) -> None:
        self.pipeline = compiled.pipeline
        self.errors = compiled.errors
        self.project = project
        self.instances = {instance.id: instance for instance in self.pipeline.instances}
        self.declared = {
            instance.entity: instance
            for instance in self.pipeline.instances
            if instance.role is Role.DECLARER
        }
        self.builders = {
            instance.entity: instance for instance in self.pipeline.instances if instance.role is Role.BUILDER
        }
        self.table_sources: defaultdict[TableName, set[TableName]] = defaultdict(set)
        self.column_sources: defaultdict[ColumnName, dict[ColumnName, Transformation]] = defaultdict(dict)
        for instance, lineage in project.lineage.items():
            if instance.moves_data:
                self._add(instance, lineage.trace)

    def _add(self, instance: ActionInstance, trace: Trace) -> None:
        if instance.role is Role.PROCESS:
            created = created_tables(instance)
            for table, schema in trace.writes.items():
                if (schema.complete or table in created) and table not in self.declared:
                    self.builders.setdefault(table, instance)
        for source, target in trace.table_edges:
            self.table_sources[target].add(source)
        for edge in trace.column_edges:
            self.column_sources[folded(edge.target)][folded(edge.source)] = trace.transformations[edge]

    @property
    def tables(self) -> dict[TableName, ActionInstance]:
        return self.declared | self.builders

    def trace(self, instance: ActionInstance) -> Trace:
        return self.project.lineage[instance].trace if instance in self.project.lineage else Trace()

    def schema(self, table: TableName) -> Schema:
        """With the columns that later actions take from a star over unknown columns."""
        return self.project.tables[table].schema if table in self.project.tables else UNKNOWN

    def columns(self, table: TableName) -> dict[str, str]:
        """Those that the SQL that builds it is known to give, with their spelling."""
        schema = self.schema(table)
        if not schema.complete:
            schema = self.trace(self.builders[table]).writes.get(table, UNKNOWN)
        return {fold(column.name): column.name for column in schema.columns}

    def gives(self, table: TableName, column: str) -> bool:
        return table in self.builders and column in self.columns(table)


@dataclass
class Sources:
    """Columns of source tables. BigQuery and the catalog know a built table only as it was last run."""

    metadata: MetadataSource
    stored: StoredSchemas | None = None
    failure: str | None = None
    """Why BigQuery could not be read."""
    _built: set[TableName] = field(default_factory=set)
    _answers: dict[TableName, TableMetadata | Unavailable] = field(default_factory=dict)

    def analyze(self, old: Compiled, new: Compiled) -> tuple[Version, Version]:
        instances = (*old.pipeline.instances, *new.pipeline.instances)
        self._built = {instance.entity for instance in instances if instance.role is Role.BUILDER}
        while True:
            before, after = (Version(one, analyze(one.pipeline, self, self._schemas)) for one in (old, new))
            # Only its SQL tells that a script creates a table.
            looked_up = {
                table
                for version in (before, after)
                for table in version.builders.keys() - self._built
                if table not in version.project.tables or not version.project.tables[table].inferred
            }
            if not looked_up:
                return before, after
            self._built |= looked_up

    def tables(self, names: Collection[TableName]) -> dict[TableName, TableMetadata | Unavailable]:
        unread = [name for name in names if name not in self._built and name not in self._answers]
        if unread and self.failure is None:
            try:
                self._answers |= self.metadata.tables(unread)
            except SyncError as error:
                self.failure = str(error)
        return {
            name: _NOT_READ if name in self._built else self._answers.get(name, _NOT_READ) for name in names
        }

    def routines(self, names: Collection[TableName]) -> dict[TableName, RoutineMetadata | Unavailable]:
        return dict.fromkeys(names, _NOT_READ)

    def _schemas(self, names: Collection[TableName]) -> dict[TableName, Schema]:
        stored = self.stored([name for name in names if name not in self._built]) if self.stored else {}
        return {name: schema for name, schema in stored.items() if schema.complete}
