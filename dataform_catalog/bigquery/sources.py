"""Opens the source of metadata that the configuration asks for.

Importing the Google client takes seconds, so it waits for the first read from the API.
"""

from collections.abc import Callable, Collection
from functools import cached_property, partial
from typing import TYPE_CHECKING

from dataform_catalog.bigquery.metadata import (
    Job,
    JobScript,
    JobSource,
    MetadataSource,
    Reason,
    RoutineMetadata,
    TableMetadata,
    Unavailable,
)
from dataform_catalog.bigquery.tables_file import TablesFile
from dataform_catalog.config import Config
from dataform_catalog.names import TableName
from dataform_catalog.patience import PATIENCE, Patience

if TYPE_CHECKING:
    from google.cloud import bigquery

_SWITCHED_OFF = Unavailable(Reason.SWITCHED_OFF, "capabilities.bigQueryMetadata is off.")


def open_metadata(
    config: Config, patience: Patience = PATIENCE, client: "Callable[[], bigquery.Client] | None" = None
) -> MetadataSource:
    """A tables file is read at once. An API source remembers an outage, so open one for each run."""
    if not config.capabilities.big_query_metadata:
        return _SwitchedOff()
    if config.bigquery.tables_file:
        return TablesFile(config.bigquery.tables_file, config.limits)
    connect = client or partial(make_client, config.bigquery.endpoint)
    return _DeferredApi(connect, config.limits.max_tables_listed_per_dataset, patience)


def open_jobs(
    config: Config, patience: Patience = PATIENCE, client: "Callable[[], bigquery.Client] | None" = None
) -> JobSource:
    """Always the API, since no file holds jobs."""
    connect = client or partial(make_client, config.bigquery.endpoint)
    return _DeferredJobs(connect, config.limits.max_sql_bytes, patience)


def make_client(endpoint: str | None, project: str | None = None) -> "bigquery.Client":
    from google.cloud import bigquery

    from dataform_catalog import gcp

    url = gcp.api_endpoint(endpoint) if endpoint else None
    return bigquery.Client(
        # Metadata calls name their own project, but a client without one looks up default credentials.
        project=project or "unused",
        credentials=gcp.credentials(endpoint),
        client_options={"api_endpoint": url},
    )


class _SwitchedOff:
    def tables(self, names: Collection[TableName]) -> dict[TableName, TableMetadata | Unavailable]:
        return dict.fromkeys(names, _SWITCHED_OFF)

    def routines(self, names: Collection[TableName]) -> dict[TableName, RoutineMetadata | Unavailable]:
        return dict.fromkeys(names, _SWITCHED_OFF)


class _DeferredApi:
    def __init__(self, connect: "Callable[[], bigquery.Client]", max_listed: int, patience: Patience) -> None:
        self._settings = (connect, max_listed, patience)

    @cached_property
    def _api(self) -> MetadataSource:
        from dataform_catalog.bigquery.api import BigQueryApi

        return BigQueryApi(*self._settings)

    def tables(self, names: Collection[TableName]) -> dict[TableName, TableMetadata | Unavailable]:
        return self._api.tables(names) if names else {}

    def routines(self, names: Collection[TableName]) -> dict[TableName, RoutineMetadata | Unavailable]:
        return self._api.routines(names) if names else {}


class _DeferredJobs:
    def __init__(
        self, connect: "Callable[[], bigquery.Client]", max_sql_bytes: int, patience: Patience
    ) -> None:
        self._settings = (connect, max_sql_bytes, patience)

    @cached_property
    def _api(self) -> JobSource:
        from dataform_catalog.bigquery.jobs import BigQueryJobs

        return BigQueryJobs(*self._settings)

    def scripts(self, jobs: Collection[Job]) -> dict[Job, JobScript | Unavailable]:
        return self._api.scripts(jobs)
