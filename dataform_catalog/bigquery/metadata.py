"""What BigQuery says of a table or routine."""

from collections.abc import Collection
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple, Protocol

from dataform_catalog.names import TableName

ROLE = "roles/bigquery.metadataViewer"
JOBS_ROLE = "roles/bigquery.resourceViewer"
WITHOUT_THE_API = (
    "To do without the API, set capabilities.bigQueryMetadata to false, or give a bigquery.tablesFile."
)


class PolicyTag(NamedTuple):
    path: tuple[str, ...]
    """The struct fields that lead to it from its column. Empty for the column's own."""
    name: str


@dataclass(frozen=True, slots=True)
class ColumnMetadata:
    name: str
    type: str
    """The whole GoogleSQL type, such as `ARRAY<STRUCT<id INT64>>`."""
    description: str | None = None
    tags: tuple[PolicyTag, ...] = ()

    @property
    def policy_tags(self) -> tuple[str, ...]:
        """The names of its own and of its nested fields', sorted."""
        return tuple(sorted({tag.name for tag in self.tags}))


@dataclass(frozen=True, slots=True)
class TableMetadata:
    name: TableName
    """As BigQuery spells it. A wildcard keeps its star."""
    type: str | None
    columns: tuple[ColumnMetadata, ...]
    description: str | None = None
    labels: tuple[tuple[str, str], ...] = ()
    sample_shard: str | None = None
    """For a wildcard, the table that the rest comes from."""
    location: str | None = None


@dataclass(frozen=True, slots=True)
class RoutineMetadata:
    type: str
    """PROCEDURE or FUNCTION."""
    definition: str | None = None
    """Its body alone."""
    description: str | None = None
    statement: str | None = None
    """A CREATE statement that defines it, less a body that is not SQL. None if BigQuery hid the body."""


class Job(NamedTuple):
    project: str
    id: str
    """Bare, or as `project:location.id`."""
    locations: tuple[str, ...]
    """Where to look for it, in turn."""


@dataclass(frozen=True, slots=True)
class JobScript:
    project: str
    statements: tuple[str, ...] = field(repr=False)  # They hold literals, which no log may show.
    """Those that succeeded, in the order in which they ran."""
    children: int = 0


class Reason(Enum):
    NOT_FOUND = auto()
    """BigQuery answered 404."""
    UNREADABLE = auto()
    NO_SHARD = auto()
    """A wildcard whose dataset is too large to list, or holds no all-digit shard."""
    SWITCHED_OFF = auto()


@dataclass(frozen=True, slots=True)
class Unavailable:
    reason: Reason
    message: str = ""
    """The cause and the remedy."""


class MetadataSource(Protocol):
    """Answers for every name asked. Raises `SyncError` only when no table could be read at all."""

    def tables(self, names: Collection[TableName]) -> dict[TableName, TableMetadata | Unavailable]: ...

    def routines(self, names: Collection[TableName]) -> dict[TableName, RoutineMetadata | Unavailable]: ...


class JobSource(Protocol):
    """Answers for every job asked, and never raises."""

    def scripts(self, jobs: Collection[Job]) -> dict[Job, JobScript | Unavailable]: ...
