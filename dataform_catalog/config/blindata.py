"""The `blindata` section: the tenant, how to sign in, and the names that its API uses."""

from typing import Annotated, Self

from pydantic import (
    Field,
    field_validator,
    model_validator,
)

from dataform_catalog.config.section import Name, Section, Url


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
