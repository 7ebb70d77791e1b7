"""One repository as plain records. Nothing downstream can tell which reader made them."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple, Self

from dataform_catalog.diagnostics import Code, Diagnostic
from dataform_catalog.names import RepositoryName, TableName


class Kind(StrEnum):
    TABLE = "TABLE"
    INCREMENTAL_TABLE = "INCREMENTAL_TABLE"
    VIEW = "VIEW"
    MATERIALIZED_VIEW = "MATERIALIZED_VIEW"
    OPERATIONS = "OPERATIONS"
    DATA_PREPARATION = "DATA_PREPARATION"
    DECLARATION = "DECLARATION"
    ASSERTION = "ASSERTION"
    NOTEBOOK = "NOTEBOOK"
    UNIT_TEST = "UNIT_TEST"


@dataclass(frozen=True, slots=True)
class ColumnDoc:
    path: tuple[str, ...]
    description: str | None = None
    policy_tags: tuple[str, ...] = ()

    @property
    def field_path(self) -> tuple[str, ...]:
        """A key written "a.b" stays one element of `path`."""
        return tuple(".".join(self.path).split("."))


@dataclass(frozen=True, slots=True)
class Script:
    """SQL that BigQuery runs as one script. `query` is the SELECT whose rows the action stores."""

    before: tuple[str, ...] = ()
    query: str | None = None
    after: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Action:
    kind: Kind
    target: TableName
    canonical_target: TableName
    file_path: str | None = None
    tags: tuple[str, ...] = ()
    disabled: bool = False
    description: str | None = None
    columns: tuple[ColumnDoc, ...] = ()
    labels: tuple[tuple[str, str], ...] = ()
    dependencies: tuple[TableName, ...] = ()
    """Real targets. They order the work and are not lineage."""
    scripts: tuple[Script, ...] = ()
    """One script; an incremental table has its incremental form as a second. Operations fill `before`."""
    has_output: bool = False
    unique_key: tuple[str, ...] = ()
    protected: bool = False
    on_schema_change: str | None = None
    """An incremental table's IGNORE, FAIL, EXTEND or SYNCHRONIZE. None from the API, which hides it."""
    update_partition_filter: str | None = None
    partition_by: str | None = None
    cluster_by: tuple[str, ...] = ()
    table_format: str | None = None
    storage_uri: str | None = None
    load_mode: str | None = None
    parent: TableName | None = None
    """The table of a built-in assertion."""
    contents: str | None = None
    """A notebook's JSON, or a data preparation's YAML."""

    @property
    def operations(self) -> list[str]:
        """Its SQL, less the queries whose rows it stores."""
        return [sql for one in self.scripts for sql in (*one.before, *one.after)]

    @property
    def sql(self) -> list[str]:
        return [sql for one in self.scripts for sql in (*one.before, one.query, *one.after) if sql]


class Reference(NamedTuple):
    """What a `ref()` or a dependency asks for, which may leave out the project and the dataset."""

    project: str | None
    dataset: str | None
    name: str

    def could_mean(self, table: TableName) -> bool:
        return all(part in (None, own) for part, own in zip(self, table, strict=True))


@dataclass(frozen=True, slots=True)
class CompilationError:
    file: str | None
    message: str
    """On one line, without local folders or credentials."""
    target: TableName | None = None
    """Of the action at fault, when Dataform names one."""
    unresolved: Reference | None = None
    """A `ref()` to nothing leaves no dependency: only this, and a hole in the SQL."""
    ambiguous: str | None = None
    """The name in a `ref()` that several actions have."""
    is_duplicate: bool = False
    """Whether another action has the same target."""


@dataclass(frozen=True, slots=True)
class Environment:
    name: str
    actions: tuple[Action, ...]
    default_project: str
    """The project of table names that SQL writes without one."""
    commit: str | None = None
    core_version: str | None = None
    compiled_at: datetime | None = None
    whole: bool = True
    """False when actions may be missing or wrong, as after compilation errors."""
    errors: tuple[CompilationError, ...] = ()


@dataclass(frozen=True, slots=True)
class ReleaseConfig:
    id: str
    git_commitish: str | None = None
    schedule: str | None = None
    time_zone: str | None = None
    disabled: bool = False
    overrides: tuple[tuple[str, str], ...] = ()
    """Those that are set of the default database, schema and location, the suffixes and the prefix."""


@dataclass(frozen=True, slots=True)
class WorkflowConfig:
    id: str
    release_config: str | None = None
    schedule: str | None = None
    time_zone: str | None = None
    disabled: bool = False
    targets: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    with_dependencies: bool = False
    with_dependents: bool = False


@dataclass(frozen=True, slots=True)
class ActionRun:
    environment: str
    target: TableName
    state: str
    """PENDING, QUEUED, RUNNING, SKIPPED, DISABLED, SUCCEEDED, CANCELLED or FAILED."""
    invoked_at: datetime
    """When its invocation began; an action that never started has no time of its own."""
    started_at: datetime | None = None
    finished_at: datetime | None = None
    failure: str | None = None
    bigquery_job_id: str | None = None


class ActionKey(NamedTuple):
    environment: str
    target: TableName


class PastRun(NamedTuple):
    job_id: str
    location: str
    """Its compilation's default location, where its job most likely ran."""


class Window(NamedTuple):
    """The runs of one action that `runtime` asks for, newest first."""

    runs: tuple[PastRun, ...]
    problem: str | None = None
    """Why there may be others, and the remedy."""


@dataclass(frozen=True, slots=True)
class Snapshot:
    repository: RepositoryName
    environments: tuple[Environment, ...] = ()
    """Those that were read, in `environment_order`."""
    unread: frozenset[str] = frozenset()
    """Environments that exist but were filtered out or could not be read."""
    hosted: bool = False
    """Whether it came from the API, which alone knows commits, runs and the attributes below."""
    display_name: str | None = None
    is_pipeline: bool = False
    git_url: str | None = None
    """Without credentials."""
    default_branch: str | None = None
    release_configs: tuple[ReleaseConfig, ...] = ()
    workflow_configs: tuple[WorkflowConfig, ...] | None = None
    """None when they could not be read."""
    runs: tuple[ActionRun, ...] = ()
    """With `runMetadata`: every action of the recent invocations, newest invocation first."""
    warnings: tuple[Diagnostic, ...] = ()


@dataclass(frozen=True, slots=True)
class Listing:
    """Which repositories there are."""

    selected: tuple[RepositoryName, ...] = ()
    """Those to sync, in the order of their resource names."""
    present: frozenset[RepositoryName] = frozenset()
    """All that were seen, with those that a filter leaves out."""
    complete: dict[str, frozenset[str] | None] = field(default_factory=dict)
    """Projects whose listing was complete and not empty, each with the locations covered; None is all."""
    forbidden: frozenset[tuple[str, str]] = frozenset()
    """Each project and location that a policy kept from being listed."""
    failures: dict[str, Exception] = field(default_factory=dict)
    """Projects that could not be listed, and local repositories that could not be named."""
    warnings: tuple[Diagnostic, ...] = ()

    def is_gone(self, repository: RepositoryName) -> bool:
        # No listing covers `locations/local`: another configuration may sync other folders.
        if repository in self.present or repository.is_local or repository.project not in self.complete:
            return False
        locations = self.complete[repository.project]
        return repository[:2] not in self.forbidden and (
            locations is None or repository.location in locations
        )

    def knowing(self, repositories: Iterable[RepositoryName]) -> Self:
        """A forbidden location leaves a listing incomplete only if a repository is known to be there."""
        hidden = {
            name.project: name
            for name in sorted(repositories, reverse=True)
            if name[:2] in self.forbidden and name not in self.present
        }
        warnings = (
            Diagnostic(
                Code.LISTING_INCOMPLETE,
                f"A location policy forbids {name.location}, where {name} was synced before. "
                f"No repository of {project} is taken for deleted.",
                "Mend the policy, or name the repository in dataform.retired.",
                subject=project,
            )
            for project, name in hidden.items()
        )
        complete = {project: covered for project, covered in self.complete.items() if project not in hidden}
        return replace(self, complete=complete, warnings=(*self.warnings, *warnings))
