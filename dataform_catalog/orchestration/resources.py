"""Where Dataform, BigQuery and the catalog are. Secrets stay in the environment, out of Dagster's sight."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, Self

from dagster import ConfigurableResource
from dagster_gcp import BigQueryResource
from dagster_gcp.bigquery.utils import setup_gcp_creds
from google.cloud import bigquery
from pydantic import Field

from dataform_catalog.bigquery.metadata import JobSource, MetadataSource
from dataform_catalog.bigquery.sources import make_client, open_jobs, open_metadata
from dataform_catalog.config import Config, parse_config
from dataform_catalog.dataform.repositories import Repositories
from dataform_catalog.orchestration.keys import BIGQUERY_RESOURCE, CATALOG_RESOURCE, DATAFORM_RESOURCE
from dataform_catalog.patience import Patience

_ENDPOINT = "Replaces Google's endpoint. One on loopback gets anonymous credentials."


class DataformResource(ConfigurableResource[Any]):
    """Reads Dataform repositories, hosted or on disk."""

    endpoint: str | None = Field(default=None, description=_ENDPOINT)

    def open(self, config: Config, patience: Patience) -> Repositories:
        return Repositories(config.with_section("dataform", endpoint=self.endpoint), patience)


class BigQueryMetadataResource(BigQueryResource):
    """Reads the metadata of BigQuery tables, routines and past jobs. It runs no query."""

    endpoint: str | None = Field(default=None, description=_ENDPOINT)

    @contextmanager
    def get_client(self) -> Iterator[bigquery.Client]:
        yield self._connect()

    def get_object_to_set_on_execution_context(self) -> Self:
        # The base class connects as a run starts, but a tables file needs no credentials.
        return self

    def open(self, config: Config, patience: Patience) -> MetadataSource:
        return open_metadata(config, patience, self._connect)

    def open_jobs(self, config: Config, patience: Patience) -> JobSource:
        return open_jobs(config, patience, self._connect)

    def _connect(self) -> bigquery.Client:
        with setup_gcp_creds(self.gcp_credentials) if self.gcp_credentials else nullcontext():
            return make_client(self.endpoint, self.project)


class BlindataResource(ConfigurableResource[Any]):
    """A Blindata tenant. Its secret is read from BLINDATA_API_KEY or BLINDATA_CLIENT_SECRET."""

    url: str = Field(description="The address of Blindata.")
    tenant: str = Field(description="The tenant's uuid.")
    user: str | None = Field(default=None, description="The user whose API key signs in.")
    oauth: dict[str, str] | None = Field(default=None, description="tokenUrl, clientId and scope.")
    concurrency: int = Field(description="How many calls one run makes at a time.")
    routes: dict[str, str] = Field(description="The path of each kind of object.")
    attributes: dict[str, dict[str, str]] = Field(default={}, description="Its own names for attributes.")

    def written_by(self, config: Config) -> Config:
        """`config` with this catalog, which a run's configuration may have replaced."""
        blindata = parse_config({"blindata": self.model_dump()}, Path.cwd()).blindata
        return config.model_copy(update={"blindata": blindata})


class EmbeddedCatalogResource(ConfigurableResource[Any]):
    """The embedded catalog, which all runs must find on the same machine."""

    path: str = Field(description="The SQLite file.")

    def written_by(self, config: Config) -> Config:
        path = parse_config({"catalog": {"path": self.path}}, Path.cwd()).catalog.path
        return config.with_section("catalog", path=path).model_copy(update={"blindata": None})


def build_services(config: Config) -> dict[str, object]:
    """By their plain names."""
    return {
        DATAFORM_RESOURCE: DataformResource(endpoint=config.dataform.endpoint),
        BIGQUERY_RESOURCE: BigQueryMetadataResource(endpoint=config.bigquery.endpoint),
        CATALOG_RESOURCE: (
            BlindataResource(**config.blindata.model_dump(by_alias=True))
            if config.blindata
            else EmbeddedCatalogResource(path=str(config.catalog.path))
        ),
    }
