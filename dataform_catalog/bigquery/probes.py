"""`doctor`'s read-only checks of BigQuery permissions, or of the tables file."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from dataform_catalog.bigquery.metadata import Job, JobScript, MetadataSource, Reason, Unavailable
from dataform_catalog.bigquery.sources import open_jobs, open_metadata
from dataform_catalog.config import Config
from dataform_catalog.errors import SyncError
from dataform_catalog.names import TableName
from dataform_catalog.patience import PATIENCE, Patience
from dataform_catalog.verdicts import Status, Verdict

_PROBES_PER_DATASET = 3
"""More than one, since a table that was never built proves nothing."""
_NAMES_SHOWN = 5


def checks(
    config: Config,
    tables: Collection[TableName],
    routines: Collection[TableName],
    patience: Patience = PATIENCE,
) -> Iterator[Verdict]:
    """One verdict for each permission and dataset that the names need; none when metadata is off."""
    if not config.capabilities.big_query_metadata:
        return
    subject = "bigquery.tablesFile" if config.bigquery.tables_file else "BigQuery"
    try:
        source = open_metadata(config, patience)
        if config.bigquery.tables_file:
            yield from _check_file(subject, source, tables)
        elif not tables and not routines:
            yield Verdict(Status.UNKNOWN, subject, "No repository names a table to try.")
        else:
            yield from _probe("bigquery.tables.get", source.tables, (t for t in tables if not t.is_wildcard))
            yield from _probe("bigquery.tables.list", source.tables, (t for t in tables if t.is_wildcard))
            yield from _probe("bigquery.routines.get", source.routines, routines)
    except SyncError as error:
        yield Verdict(Status.FAIL, subject, str(error))


def job_checks(config: Config, jobs: Mapping[str, list[Job]], patience: Patience) -> Iterator[Verdict]:
    """`jobs` are some of each project whose run history a sync may read."""
    source = open_jobs(config, patience)
    for project, own in jobs.items():
        subject = f"bigquery.jobs.get and bigquery.jobs.listAll in {project}"
        answers = source.scripts(own).values()
        failures = {answer.reason: answer.message for answer in answers if isinstance(answer, Unavailable)}
        if Reason.UNREADABLE in failures:
            yield Verdict(Status.FAIL, subject, failures[Reason.UNREADABLE])
        elif any(isinstance(answer, JobScript) and answer.children for answer in answers):
            yield Verdict(Status.PASS, subject)
        else:
            detail = failures.get(Reason.NOT_FOUND, "No recent run has child jobs to try them on.")
            yield Verdict(Status.UNKNOWN, subject, detail)


def _check_file(subject: str, source: MetadataSource, tables: Collection[TableName]) -> Iterator[Verdict]:
    answers = source.tables(tables)
    missing = sorted(str(name) for name, answer in answers.items() if isinstance(answer, Unavailable))
    yield Verdict(Status.PASS, subject, f"It has {len(answers) - len(missing)} of {len(answers)} tables.")
    if missing:
        shown = ", ".join(missing[:_NAMES_SHOWN]) + (" and more" if len(missing) > _NAMES_SHOWN else "")
        yield Verdict(
            Status.UNKNOWN,
            f"Tables missing from {subject}",
            f"{shown}. For each one that exists, add what `bq show --format=json` prints.",
        )


def _probe(
    permission: str,
    read: Callable[[Collection[TableName]], Mapping[TableName, object]],
    names: Iterable[TableName],
) -> Iterator[Verdict]:
    samples: dict[str, list[TableName]] = defaultdict(list)
    for name in sorted(names):
        if len(sample := samples[f"{name.project}.{name.dataset}"]) < _PROBES_PER_DATASET:
            sample.append(name)
    answers = read([name for sample in samples.values() for name in sample])
    for dataset, sample in samples.items():
        yield _verdict(f"{permission} on {dataset}", [answers[name] for name in sample])


def _verdict(subject: str, answers: list[object]) -> Verdict:
    failures = [answer for answer in answers if isinstance(answer, Unavailable)]
    messages = {failure.reason: failure.message for failure in reversed(failures)}
    if Reason.UNREADABLE in messages:
        return Verdict(Status.FAIL, subject, messages[Reason.UNREADABLE])
    # A dataset with no shard was listed, so the permission is there.
    if len(failures) < len(answers) or Reason.NO_SHARD in messages:
        return Verdict(Status.PASS, subject, messages.get(Reason.NO_SHARD, ""))
    return Verdict(Status.UNKNOWN, subject, f"Nothing that was tried exists yet. {failures[0].message}")
