"""The whole configuration, and its smaller sections."""

from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import unquote, urlsplit

from croniter import croniter
from pydantic import (
    BeforeValidator,
    Field,
    ValidationInfo,
    field_validator,
)

from dataform_catalog.config.blindata import Blindata
from dataform_catalog.config.dataform import Dataform
from dataform_catalog.config.section import Name, Positive, RelativePath, Section, beside_the_file, nearest
from dataform_catalog.diagnostics import Code

FormulaSetting = Literal["none", "masked", "full"]
EventKind = Literal["job", "run"]


def parse_code(word: str) -> Code:
    if word not in Code.__members__:
        raise ValueError(f"{word!r} is not a warning code. Did you mean {nearest(word, list(Code))}?")
    return Code[word]


class BigQuery(Section):
    endpoint: Name | None = None
    tables_file: RelativePath | None = None


class Catalog(Section):
    path: RelativePath = Path(".dataform-catalog/catalog.db")
    descriptions: Literal["dataform", "keepEdits"] = "dataform"

    @property
    def keeps_edits(self) -> bool:
        return self.descriptions == "keepEdits"


class Journal(Section):
    path: Path | str = Path(".dataform-catalog/journal")
    """A folder, or a bucket's URL."""
    keep_days: Annotated[float, Field(ge=0, le=36500)] = 90

    @field_validator("path")
    @classmethod
    def _folder_or_url(cls, path: Path | str, info: ValidationInfo) -> Path | str:
        url = urlsplit(str(path))
        if "://" not in str(path) or url.scheme == "file":
            return beside_the_file(Path(unquote(url.path) if url.scheme == "file" else path), info)
        if url.password or url.query:
            raise ValueError("must not hold credentials; they belong in environment variables")
        return path

    @property
    def is_configured(self) -> bool:
        return "path" in self.model_fields_set


class Systems(Section):
    project_systems: dict[Name, Name] = {}
    project_system_name_pattern: Name = "{projectId}"
    dataform_system: Name = "Google Dataform"
    create: tuple[str, ...] = ("*",)

    @field_validator("project_system_name_pattern")
    @classmethod
    def _names_the_project(cls, pattern: str) -> str:
        if "{projectId}" not in pattern:
            raise ValueError("must hold {projectId}. To share a System, pin it in projectSystems")
        return pattern


class Capabilities(Section):
    process_layer: bool = True
    big_query_metadata: bool = True
    lineage: bool = True
    column_lineage: bool = True
    notebook_lineage: bool = True
    quality_checks: bool = True
    assertion_views: bool = False
    run_metadata: bool = False
    infer_columns: bool = False
    routine_lineage: bool = False
    runtime_lineage: bool = False
    formulas: FormulaSetting = "none"
    open_lineage: bool = False


class Runtime(Section):
    """The runs whose history gives lineage. `days`, when given, replaces `lastRuns`."""

    last_runs: Positive = 3
    days: Annotated[float, Field(gt=0, le=36500)] | None = None


class OpenLineage(Section):
    events: EventKind = "job"


class Cleanup(Section):
    enabled: bool = False
    grace_days: Annotated[float, Field(ge=0, le=36500)] = 7
    max_removed_share: Annotated[float, Field(ge=0, le=1)] = 0.5


class Sync(Section):
    interval_minutes: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 60
    on_release: bool = False
    schedule: str | None = None
    fail_on: tuple[Annotated[Code, BeforeValidator(lambda word: parse_code(str(word)))], ...] = ()

    @field_validator("schedule")
    @classmethod
    def _is_cron(cls, schedule: str | None) -> str | None:
        if schedule is not None and not (
            croniter.is_valid(schedule, strict=True) and len(schedule.split()) <= 5
        ):
            raise ValueError('must be a cron expression of five fields that can occur, such as "0 3 * * *"')
        return schedule


class Dagster(Section):
    name: str | None = None

    @field_validator("name")
    @classmethod
    def _fits_dagsters_names(cls, name: str | None) -> str | None:
        if name is not None and not (name.isascii() and name.isidentifier()):
            raise ValueError("must be letters, digits and _, and not start with a digit")
        return name


class Limits(Section):
    max_tables_listed_per_dataset: Positive = 10_000
    max_sql_bytes: Positive = 2_000_000
    max_file_bytes: Positive = 200_000_000


class Config(Section):
    dataform: Dataform = Dataform()
    bigquery: BigQuery = BigQuery()
    # Built during validation, so that their default paths lie beside the file too.
    catalog: Catalog = {}  # type: ignore[assignment]
    journal: Journal = {}  # type: ignore[assignment]
    blindata: Blindata | None = None
    systems: Systems = Systems()
    capabilities: Capabilities = Capabilities()
    runtime: Runtime = Runtime()
    open_lineage: OpenLineage = OpenLineage()
    cleanup: Cleanup = Cleanup()
    sync: Sync = Sync()
    dagster: Dagster = Dagster()
    limits: Limits = Limits()

    @property
    def catalog_place(self) -> str:
        """For messages."""
        return self.blindata.url if self.blindata else str(self.catalog.path)

    def with_section(self, section: str, **values: object) -> Self:
        """A copy with these values, which are not validated, in one section."""
        return self.model_copy(update={section: getattr(self, section).model_copy(update=values)})
