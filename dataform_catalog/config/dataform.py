"""The `dataform` section: which repositories and environments are read."""

from fnmatch import fnmatchcase
from typing import Annotated, Self

from pydantic import (
    Field,
    field_validator,
    model_validator,
)

from dataform_catalog.config.section import Name, RelativePath, Section
from dataform_catalog.names import RepositoryName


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
