"""Checks a set-up before anything is written. It only reads."""

from collections.abc import Generator, Iterator
from contextlib import closing

from dataform_catalog.bigquery import probes as bigquery_probes
from dataform_catalog.bigquery.sources import open_metadata
from dataform_catalog.catalog.backends import check_catalog, open_catalog
from dataform_catalog.catalog.systems import SystemMap
from dataform_catalog.config import Config
from dataform_catalog.dataform import probes as dataform_probes
from dataform_catalog.dataform.repositories import Repositories
from dataform_catalog.diagnostics import Code
from dataform_catalog.errors import SyncError
from dataform_catalog.names import TableName
from dataform_catalog.patience import PATIENCE, Patience
from dataform_catalog.project.analyze import analyze
from dataform_catalog.project.pipeline import Pipeline, created_routines
from dataform_catalog.publish.layers.project_systems import plan_project_systems
from dataform_catalog.publish.outcome import failure_for
from dataform_catalog.verdicts import Status, Verdict
from dataform_catalog.wording import counted

MAX_REPOSITORIES_READ = 20
"""Enough to learn which datasets to try, and few enough to answer soon."""


def examine(config: Config, patience: Patience = PATIENCE) -> Iterator[tuple[str, Verdict]]:
    """Each verdict with its section, as soon as it is known."""
    if not (config.dataform.projects or config.dataform.local):
        remedy = "None is named. Set dataform.projects or dataform.local."
        yield "Dataform", Verdict(Status.FAIL, "Repositories", remedy)
    failed = False
    for verdict in dataform_probes.checks(config, patience):
        failed |= verdict.status is Status.FAIL
        yield "Dataform", verdict
    tables, routines = yield from _read_repositories(config, patience, quiet=failed)
    for verdict in bigquery_probes.checks(config, tables, routines, patience):
        yield "BigQuery", verdict
    failed = False
    for verdict in check_catalog(config, patience):
        failed |= verdict.status is Status.FAIL
        yield "Catalog", verdict
    if not failed and "*" not in config.systems.create:
        yield "Catalog", _systems(config, {name.project for name in tables | routines}, patience)


def _read_repositories(
    config: Config, patience: Patience, *, quiet: bool
) -> Generator[tuple[str, Verdict], None, tuple[set[TableName], set[TableName]]]:
    """Returns the tables and routines that they name. `quiet`: the cause of a failure has been given."""
    tables: set[TableName] = set()
    routines: set[TableName] = set()
    repositories = Repositories(config, patience)
    listing = repositories.discover()
    if not quiet:
        for subject, failure in listing.failures.items():
            yield "Dataform", Verdict(Status.FAIL, subject, str(failure))
    for warning in listing.warnings:
        if warning.code is Code.NO_REPOSITORY:
            yield "Dataform", Verdict(Status.FAIL, warning.subject, warning.text)
    for name in listing.selected[:MAX_REPOSITORIES_READ]:
        subject = f"Repository {name}"
        try:
            pipeline = Pipeline(repositories.read(name), config)
        except SyncError as error:
            yield "Dataform", Verdict(Status.UNKNOWN if quiet else Status.FAIL, subject, str(error))
            continue
        tables |= _named_tables(pipeline)
        routines.update(created_routines(pipeline))
        yield "Dataform", _of_pipeline(subject, pipeline)
    if (unread := len(listing.selected) - MAX_REPOSITORIES_READ) > 0:
        detail = "They were not read. `sync --dry-run` reads all and writes nothing."
        yield "Dataform", Verdict(Status.UNKNOWN, f"{unread} more repositories", detail)
    return tables, routines


def _named_tables(pipeline: Pipeline) -> set[TableName]:
    """With those that only its SQL names, which a sync reads too."""
    no_metadata = open_metadata(pipeline.config.with_section("capabilities", big_query_metadata=False))
    return set(analyze(pipeline, no_metadata, lambda _: {}).tables)


def _of_pipeline(subject: str, pipeline: Pipeline) -> Verdict:
    snapshot = pipeline.snapshot
    read = ", ".join(f"{one.name} has {counted(len(one.actions), 'action')}" for one in snapshot.environments)
    notes = [f"{warning.code}: {warning.text}" for warning in snapshot.warnings]
    status = Status.PASS if snapshot.environments else Status.UNKNOWN
    if failure := failure_for(snapshot.warnings, pipeline.config.sync.fail_on):
        status, notes = Status.FAIL, [*notes, failure]
    return Verdict(status, subject, " ".join(filter(None, (read and f"{read}.", *notes))))


def _systems(config: Config, projects: set[str], patience: Patience) -> Verdict:
    subject = "systems.create"
    try:
        with closing(open_catalog(config, patience)) as catalog:
            plan_project_systems(projects, SystemMap(config.systems, catalog.systems()))
    except SyncError as error:
        return Verdict(Status.FAIL, subject, str(error))
    if not projects:
        return Verdict(Status.UNKNOWN, subject, "No repository names a project.")
    return Verdict(Status.PASS, subject, "Each project has a System, or may get one.")
