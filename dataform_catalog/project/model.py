"""A pipeline with what BigQuery, the catalog and its SQL add to it."""

from dataclasses import dataclass, field

from dataform_catalog.bigquery.metadata import Reason, TableMetadata, Unavailable
from dataform_catalog.catalog.objects import EntityKey
from dataform_catalog.catalog.systems import SystemMap
from dataform_catalog.lineage.result import UNKNOWN, Schema, TableEdge, Trace
from dataform_catalog.names import TableName
from dataform_catalog.project.pipeline import ActionInstance, Pipeline, created_routines


@dataclass(slots=True)
class TableFacts:
    name: TableName
    """As BigQuery spells it."""
    answer: TableMetadata | Unavailable
    schema: Schema = UNKNOWN
    """From BigQuery, else from stored fields that have a type and a position, else inferred."""
    inferred: bool = False
    """Whether its columns are taken from the SQL."""

    @property
    def metadata(self) -> TableMetadata | None:
        return self.answer if isinstance(self.answer, TableMetadata) else None

    @property
    def has_typed_columns(self) -> bool:
        return self.schema.complete and not self.inferred

    def lacks_metadata(self, reason: Reason) -> bool:
        return isinstance(self.answer, Unavailable) and self.answer.reason is reason


@dataclass(slots=True)
class ActionLineage:
    trace: Trace
    """Its edges join only tables and columns that exist."""
    dependency_edges: set[TableEdge] = field(default_factory=set)


@dataclass(frozen=True)
class Project:
    pipeline: Pipeline
    tables: dict[TableName, TableFacts]
    """Every table that is built, declared or mentioned and exists, under each spelling of its name."""
    lineage: dict[ActionInstance, ActionLineage]

    def spell(self, name: TableName) -> TableName:
        return self.tables[name].name if name in self.tables else name

    def key(self, systems: SystemMap, name: TableName) -> EntityKey:
        return systems.key(self.spell(name))

    @property
    def cloud_projects(self) -> set[str]:
        """The projects that need a System."""
        return {self.spell(name).project for name in (*self.tables, *created_routines(self.pipeline))}


@dataclass(frozen=True)
class Coverage:
    """Enabled actions that move data, by how much of their lineage is known."""

    complete: int = 0
    partial: int = 0
    not_analyzed: int = 0

    @property
    def actions(self) -> int:
        return self.complete + self.partial + self.not_analyzed
