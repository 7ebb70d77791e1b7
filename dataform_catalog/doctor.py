"""Checks a set-up before anything is written. It only reads."""

from collections.abc import Generator, Iterator

from dataform_catalog.bigquery import probes as bigquery_probes
from dataform_catalog.catalog.backends import check_catalog
from dataform_catalog.config import Config
from dataform_catalog.dataform import probes as dataform_probes
from dataform_catalog.dataform.repositories import Repositories
from dataform_catalog.errors import SyncError
from dataform_catalog.findings import Finding, Status
from dataform_catalog.layers.pipeline import Pipeline
from dataform_catalog.layers.routines import created_routines
from dataform_catalog.names import TableName
from dataform_catalog.patience import PATIENCE, Patience

MAX_REPOSITORIES_READ = 20
"""Enough to learn which datasets to try, and few enough to answer soon."""


def examine(config: Config, patience: Patience = PATIENCE) -> Iterator[tuple[str, Finding]]:
    """Each finding with its section, as soon as it is known."""
    if not (config.dataform.projects or config.dataform.local):
        remedy = "None is named. Set dataform.projects or dataform.local."
        yield "Dataform", Finding(Status.FAIL, "Repositories", remedy)
    failed = False
    for finding in dataform_probes.checks(config, patience):
        failed |= finding.status is Status.FAIL
        yield "Dataform", finding
    tables, routines = yield from _read_repositories(config, patience, quiet=failed)
    for finding in bigquery_probes.checks(config, tables, routines, patience):
        yield "BigQuery", finding
    for finding in check_catalog(config, patience):
        yield "Catalog", finding


def _read_repositories(
    config: Config, patience: Patience, *, quiet: bool
) -> Generator[tuple[str, Finding], None, tuple[set[TableName], set[TableName]]]:
    """Returns the tables and routines that they name. `quiet`: the cause of a failure has been given."""
    tables: set[TableName] = set()
    routines: set[TableName] = set()
    repositories = Repositories(config, patience)
    selected = repositories.discover().selected
    for name in selected[:MAX_REPOSITORIES_READ]:
        subject = f"Repository {name}"
        try:
            pipeline = Pipeline(repositories.read(name), config)
        except SyncError as error:
            yield "Dataform", Finding(Status.UNKNOWN if quiet else Status.FAIL, subject, str(error))
            continue
        tables |= pipeline.tables
        routines.update(created_routines(pipeline))
        yield "Dataform", _of_pipeline(subject, pipeline)
    if (unread := len(selected) - MAX_REPOSITORIES_READ) > 0:
        detail = "They were not read. `sync --dry-run` reads all and writes nothing."
        yield "Dataform", Finding(Status.UNKNOWN, f"{unread} more repositories", detail)
    return tables, routines


def _of_pipeline(subject: str, pipeline: Pipeline) -> Finding:
    snapshot = pipeline.snapshot
    read = ", ".join(f"{one.name} has {len(one.actions)} actions" for one in snapshot.environments)
    notes = [f"{warning.code}: {warning.message}" for warning in snapshot.warnings]
    status = Status.PASS if snapshot.environments else Status.UNKNOWN
    return Finding(status, subject, " ".join(filter(None, (read and f"{read}.", *notes))))
