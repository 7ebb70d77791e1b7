"""`catalog.yaml`: its keys, their defaults, and errors that say how to mend it."""

import difflib
import os
from collections.abc import Hashable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import unquote, urlsplit

import yaml
from croniter import croniter
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails, PydanticCustomError

from dataform_catalog.diagnostics import Code
from dataform_catalog.errors import InputError
from dataform_catalog.files import read_bytes
from dataform_catalog.names import RepositoryName

CONFIG_VARIABLE = "DATAFORM_CATALOG_CONFIG"
DEFAULT_CONFIG = Path("catalog.yaml")


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    try:
        whole = Path((info.context or {}).get("folder", "."), path.expanduser()).absolute()
    except RuntimeError:
        raise ValueError("starts with ~ and the name of no user. Put ./ or ~/ in front") from None
    if any(character < " " for character in str(whole)):
        raise ValueError("holds a control character. In double quotes, write \\ as /")
    if any(len(os.fsencode(part)) > 255 for part in whole.parts):
        raise ValueError("has a name of more than 255 bytes")
    return whole


def _plain_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("must be a URL that starts with https://")
    if "@" in parts.netloc:
        raise ValueError("must not hold credentials; they belong in environment variables")
    return url.rstrip("/")


def nearest(word: str, choices: list[str]) -> str:
    by_folded = {choice.lower(): choice for choice in choices}
    return by_folded[difflib.get_close_matches(word.lower(), by_folded, n=1, cutoff=0)[0]]


def parse_code(word: str) -> Code:
    if word not in Code.__members__:
        raise ValueError(f"{word!r} is not a warning code. Did you mean {nearest(word, list(Code))}?")
    return Code[word]


RelativePath = Annotated[Path, AfterValidator(_beside_the_file)]
Url = Annotated[str, AfterValidator(_plain_url)]
Name = Annotated[str, Field(min_length=1)]
Positive = Annotated[int, Field(gt=0)]
FormulaSetting = Literal["none", "masked", "full"]
EventKind = Literal["job", "run"]


class Section(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True, validate_default=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        keys = [to_camel(name) for name in cls.model_fields]
        for key in given:
            if key not in keys:
                hint = {"key": str(key), "nearest": nearest(str(key), keys)}
                raise PydanticCustomError("unknown_key", "unknown key. Did you mean {nearest}?", hint)
        # A key with nothing after it, or with its lines commented out, means the default.
        return {key: value for key, value in given.items() if value is not None}


class Globs(Section):
    include: tuple[str, ...] = ("*",)
    exclude: tuple[str, ...] = ()

    def selects(self, *spellings: str) -> bool:
        def matches(globs: tuple[str, ...]) -> bool:
            return any(fnmatchcase(spelling, glob) for glob in globs for spelling in spellings)

        return matches(self.include) and not matches(self.exclude)

    def selects_repository(self, name: RepositoryName) -> bool:
        return self.selects(name.id, str(name))

    def may_select(self, repository_id: str) -> bool:
        """For a repository whose resource name is not known, and so may match any glob on one."""
        include = tuple("*" if "/" in glob else glob for glob in self.include)
        return self.model_copy(update={"include": include}).selects(repository_id)


class Overrides(Section):
    """Compilation overrides, named as the Dataform CLI and API name them."""

    default_database: str | None = None
    default_schema: str | None = None
    default_location: str | None = None
    assertion_schema: str | None = None
    database_suffix: str | None = None
    schema_suffix: str | None = None
    table_prefix: str | None = None
    vars: dict[str, str] = {}


class EnvironmentMatch(Overrides):
    git_commitish: str | None = None
    workspace: Name | None = None
    release_config: Name | None = None
    pipeline_path: str | None = None
    repositories: tuple[Name, ...] = ()

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(map(bool, (self.git_commitish, self.workspace, self.release_config))) > 1:
            raise ValueError("a compilation has one source. Keep gitCommitish, workspace or releaseConfig")
        return self

    def names(self, repository: RepositoryName) -> bool:
        return Globs(include=self.repositories).selects_repository(repository)


class Environments(Globs):
    match: dict[Name, EnvironmentMatch] = {}


class LocalEnvironment(Overrides):
    path: RelativePath
    disable_assertions: bool = False


class LocalRepository(Section):
    name: Name
    environments: Annotated[dict[Name, LocalEnvironment], Field(min_length=1)]

    @field_validator("name")
    @classmethod
    def _id_or_resource_name(cls, name: str) -> str:
        repository_id = RepositoryName.parse(name).id if "/" in name else name
        # Partition keys and action ids are split at these characters.
        if set(repository_id) & set(".:,|"):
            raise ValueError("a repository id cannot hold any of . : , |")
        return name


class Dataform(Section):
    projects: tuple[Name, ...] = ()
    locations: tuple[Name, ...] = ()
    repositories: Globs = Globs()
    environments: Environments = Environments()
    endpoint: Name | None = None
    local: tuple[LocalRepository, ...] = ()
    retired: tuple[Name, ...] = ()

    @model_validator(mode="after")
    def _regional_endpoint_has_locations(self) -> Self:
        if self.projects and "{location}" in (self.endpoint or "") and not self.locations:
            raise ValueError("an endpoint with {location} cannot list the locations. Set dataform.locations")
        return self

    def retires(self, name: RepositoryName) -> bool:
        return any(fnmatchcase(spelling, glob) for glob in self.retired for spelling in (name.id, str(name)))

    def selects(self, name: RepositoryName) -> bool:
        """Whether a sync would read this repository, if it exists."""
        is_listed = name.project in self.projects and name.location in (self.locations or [name.location])
        spellings = (str(name), name.id) if name.is_local else (str(name),)
        is_on_disk = any(local.name in spellings for local in self.local)
        return (is_on_disk or (is_listed and not name.is_local)) and self.repositories.selects_repository(
            name
        )

    @field_validator("local")
    @classmethod
    def _distinct_names(cls, local: tuple[LocalRepository, ...]) -> tuple[LocalRepository, ...]:
        names = [repository.name for repository in local]
        if twice := sorted({name for name in names if names.count(name) > 1}):
            raise ValueError(f"{twice[0]} is listed twice. Put its environments under one entry")
        return local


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
            return _beside_the_file(Path(unquote(url.path) if url.scheme == "file" else path), info)
        if url.password or url.query:
            raise ValueError("must not hold credentials; they belong in environment variables")
        return path

    @property
    def is_configured(self) -> bool:
        return "path" in self.model_fields_set


class OAuth(Section):
    token_url: Url
    client_id: Name
    scope: Name


class Routes(Section):
    """Paths under `/api/v1`. Those of data flows and routines are not published, so they are guesses."""

    systems: str = "/systems"
    physical_entities: str = "/physical_entities"
    physical_fields: str = "/physical_fields"
    system_routines: str = "/system_routines"
    data_flows: str = "/dataflows"
    quality_suites: str = "/data-quality/suites"
    quality_checks: str = "/data-quality/checks"
    quality_results_upload: str = "/upload/quality-results"

    @field_validator("*")
    @classmethod
    def _one_leading_slash(cls, path: str) -> str:
        return "/" + path.strip("/").removeprefix("api/v1/")


Renamed = dict[Name, Name]


class Attributes(Section):
    """For each route, what this tenant calls the attributes that it has other names for."""

    systems: Renamed = {}
    physical_entities: Renamed = {}
    physical_fields: Renamed = {}
    system_routines: Renamed = {}
    data_flows: Renamed = {}
    quality_suites: Renamed = {}
    quality_checks: Renamed = {}


class Blindata(Section):
    url: Url
    tenant: Name
    user: Name | None = None
    oauth: OAuth | None = None
    concurrency: Annotated[int, Field(ge=1, le=64)] = 8
    routes: Routes = Routes()
    attributes: Attributes = Attributes()

    @model_validator(mode="after")
    def _one_way_to_sign_in(self) -> Self:
        if (self.user is None) == (self.oauth is None):
            raise ValueError(
                "give either user (with BLINDATA_API_KEY) or oauth (with BLINDATA_CLIENT_SECRET)"
            )
        return self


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


class _Loader(yaml.SafeLoader):
    """Leaves scalars for pydantic to convert: YAML would read the suffix `010` as 8, and `no` as false."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"{key.value} is given twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


for _tag in ("bool", "int", "float", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


def config_path(given: Path | None = None) -> Path:
    named = os.environ.get(CONFIG_VARIABLE)
    return given or (Path(named) if named else DEFAULT_CONFIG)


def load_config(given: Path | None = None) -> Config:
    path = config_path(given)
    if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises for a name that is too long
        raise InputError(
            f"There is no configuration file at {path}. Name one with --config or {CONFIG_VARIABLE}, "
            "or write one with `dataform-catalog init`."
        )
    try:
        settings = yaml.load(read_bytes(path), _Loader)
    except yaml.MarkedYAMLError as error:
        # The error's own text quotes the line, which may hold a secret.
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise InputError(f"{path} is not valid YAML. Mend line {line}: {error.problem}.") from None
    except (yaml.YAMLError, RecursionError):
        raise InputError(f"{path} is not YAML text. Save it as UTF-8.") from None
    return parse_config({} if settings is None else settings, path.parent, source=str(path))


def parse_config(settings: object, folder: Path, source: str = "The configuration") -> Config:
    try:
        return Config.model_validate(settings, context={"folder": folder})
    except ValidationError as error:
        faults = "\n".join(f"  {_describe(fault)}" for fault in error.errors())
        raise InputError(f"{source} needs mending:\n{faults}") from None


_IN_YAML_WORDS = {
    "tuple_type": "must be a list, such as [a, b]",
    "model_type": "must hold keys and values, such as `key: value`",
    "dict_type": "must hold keys and values, such as `key: value`",
    "missing": "is required",
}


def _describe(fault: ErrorDetails) -> str:
    where = [*fault["loc"], fault["ctx"]["key"]] if fault["type"] == "unknown_key" else fault["loc"]
    path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in where).lstrip(".")
    problem = _IN_YAML_WORDS.get(fault["type"], fault["msg"].removeprefix("Value error, "))
    return f"{path or 'the file'}: {problem}"
