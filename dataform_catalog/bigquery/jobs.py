"""The statements that jobs ran, from jobs.get and jobs.list.

Their text holds literals and their resources hold user names, so no message here quotes either.
"""

import re
from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any, TypeVar

from google.cloud.bigquery import Client
from pydantic import AliasPath, Field

from dataform_catalog.bigquery.calls import Caller, Request
from dataform_catalog.bigquery.metadata import JOBS_ROLE, Job, JobScript, Reason, Unavailable
from dataform_catalog.bigquery.resources import Part
from dataform_catalog.errors import SyncError
from dataform_catalog.patience import Patience

MAX_CHILD_JOBS = 5000
_TOO_MANY = f"One run is past the limit of {MAX_CHILD_JOBS:,} child jobs. Split the action."
_MAX_DEPTH = 50
"""BigQuery's own limit on procedures that call each other."""
_PAGE_SIZE = 1000
_WITHOUT_JOBS = "To do without run history, set capabilities.runtimeLineage to false."
_JOB_ID = re.compile(r"(?:(?P<project>[a-z0-9.:-]+):(?P<location>[\w-]+)\.)?(?P<id>[\w-]+)", re.ASCII)
_T = TypeVar("_T", bound=Part)


def _at(*path: str, default: object = None) -> Any:
    return Field(default, validation_alias=AliasPath(*path))


class _Job(Part):
    """A job, or a row of a listing, which may lack any of its parts."""

    id: str = _at("jobReference", "jobId", default=...)
    location: str | None = _at("jobReference", "location")
    sql: str | None = _at("configuration", "query", "query")
    statement_type: str | None = _at("statistics", "query", "statementType")
    evaluation_kind: str | None = _at("statistics", "scriptStatistics", "evaluationKind")
    created: int | None = _at("statistics", "creationTime")
    children: int = _at("statistics", "numChildJobs", default=0)
    error: object = _at("status", "errorResult")
    error_result: object = None

    @property
    def is_whole(self) -> bool:
        """Without its script's statistics, a row may lack the count of its own children too."""
        return bool(self.sql and self.evaluation_kind)

    @property
    def is_bare_expression(self) -> bool:
        """A condition, or a value that does not say which variable takes it."""
        words = (self.sql or "").upper().split(maxsplit=1)
        return self.evaluation_kind == "EXPRESSION" and words[:1] not in (["DECLARE"], ["SET"])


class _Page(Part):
    jobs: tuple[_Job, ...] = ()
    next_page_token: str | None = None
    unreachable: tuple[str, ...] = ()


class _UnreadError(Exception):
    def __init__(self, message: str, reason: Reason = Reason.UNREADABLE) -> None:
        self.answer = Unavailable(reason, message)


class BigQueryJobs:
    def __init__(self, connect: Callable[[], Client], max_sql_bytes: int, patience: Patience) -> None:
        self._caller = Caller(connect, patience, _WITHOUT_JOBS)
        self._max_sql_bytes = max_sql_bytes

    def scripts(self, jobs: Collection[Job]) -> dict[Job, JobScript | Unavailable]:
        try:
            return self._caller.each(self._script, jobs)
        except SyncError as error:
            return dict.fromkeys(jobs, Unavailable(Reason.UNREADABLE, str(error)))

    def _script(self, job: Job) -> JobScript | Unavailable:
        if not (parts := _JOB_ID.fullmatch(job.id)):
            return Unavailable(Reason.UNREADABLE, "Dataform names no valid job for one of its runs.")
        reader = _ScriptReader(self._caller, parts["project"] or job.project, self._max_sql_bytes)
        try:
            return reader.read(parts["id"], [parts["location"]] if parts["location"] else job.locations)
        except _UnreadError as error:
            return error.answer


class _ScriptReader:
    """Reads one job whole, or raises `_UnreadError`."""

    def __init__(self, caller: Caller, project: str, max_sql_bytes: int) -> None:
        self._caller = caller
        self._project = project
        self._bytes_left = max_sql_bytes
        self._seen: set[str] = set()

    def read(self, id_: str, locations: Collection[str]) -> JobScript:
        """Dataform does not say where a job ran, and in a wrong location it seems to be missing."""
        for location in dict.fromkeys(locations):
            try:
                job = self._get(id_, location)
            except _UnreadError as error:
                if error.answer.reason is not Reason.NOT_FOUND:
                    raise
            else:
                job.location = job.location or location
                return JobScript(self._project, tuple(self._statements(job, 0)), job.children)
        tried = ", ".join(dict.fromkeys(locations))
        message = f"{self._project} has no job {id_} in {tried}. If it was deleted, wait for newer runs."
        raise _UnreadError(message, Reason.NOT_FOUND)

    def _statements(self, job: _Job, depth: int) -> Iterator[str]:
        """In the order in which they ran. Bare expressions and what failed are left out."""
        self._seen.add(job.id)
        if job.children or (job.statement_type == "SCRIPT" and not depth):
            yield from self._of_children(job, depth)
        elif not (job.error or job.error_result or job.is_bare_expression):
            if not job.sql:
                raise _UnreadError(f"BigQuery hides the text of job {job.id}. {self._grant()}")
            self._bytes_left -= len(job.sql)
            if self._bytes_left < 0:
                raise _UnreadError("The statements of one run are past limits.maxSqlBytes. Raise it.")
            yield job.sql

    def _of_children(self, parent: _Job, depth: int) -> Iterator[str]:
        if max(parent.children, len(self._seen)) > MAX_CHILD_JOBS or depth > _MAX_DEPTH:
            raise _UnreadError(_TOO_MANY)
        rows = self._list(parent)
        if len(rows) < parent.children:
            listed = f"BigQuery listed {len(rows)} of the {parent.children} child jobs of {parent.id}."
            raise _UnreadError(f"{listed} {self._grant()}")
        for row in rows:
            # A procedure's statements may be listed under its CALL, under the script, or both.
            if row.id not in self._seen:
                location = row.location or parent.location
                job = row if row.is_whole else self._get(row.id, location)
                job.location = location
                yield from self._statements(job, depth + 1)

    def _list(self, parent: _Job) -> list[_Job]:
        """Oldest first."""

        def send(token: str | None, client: Client, **options: Any) -> None:
            # Without all_users, a caller sees only its own jobs.
            paging = {"page_token": token, "page_size": _PAGE_SIZE}
            next(client.list_jobs(self._project, parent.id, all_users=True, **paging, **options).pages)  # type: ignore[arg-type]

        rows: dict[str, _Job] = {}
        tokens: list[str | None] = [None]
        while len(tokens) == 1 or tokens[-1]:
            subject = f"child jobs of {parent.id}"
            page = self._call(subject, "bigquery.jobs.listAll", partial(send, tokens[-1]), _Page)
            rows |= {row.id: row for row in page.jobs}
            # A job's children are in its own location, so their count tells whether another mattered.
            if page.unreachable and not page.next_page_token and len(rows) < max(parent.children, 1):
                raise _UnreadError(f"BigQuery could not reach all {subject}. The next run tries again.")
            if max(len(rows), len(tokens)) > MAX_CHILD_JOBS:
                raise _UnreadError(_TOO_MANY)
            if page.next_page_token and page.next_page_token in tokens:
                raise _UnreadError(f"The listing of the {subject} never ended. Check any proxy.")
            tokens.append(page.next_page_token)
        listed = list(reversed(rows.values()))
        return sorted(listed, key=lambda row: row.created or 0) if all(r.created for r in listed) else listed

    def _get(self, id_: str, location: str | None) -> _Job:
        if not _JOB_ID.fullmatch(id_):
            raise _UnreadError("BigQuery listed a job with no valid id. Check any proxy.")
        send = partial(Client.get_job, job_id=id_, project=self._project, location=location)
        return self._call(f"job {id_}", "bigquery.jobs.get", send, _Job)

    def _call(self, subject: str, permission: str, send: Callable[..., object], shape: type[_T]) -> _T:
        role = f"{JOBS_ROLE} on {self._project}"
        answer = self._caller.call(
            Request(subject, permission, send, shape.model_validate_json, role, is_private=True)
        )
        if isinstance(answer, Unavailable):
            is_missing = answer.reason is Reason.NOT_FOUND
            raise _UnreadError(f"BigQuery has no {subject}." if is_missing else answer.message, answer.reason)
        return answer

    def _grant(self) -> str:
        return f"Grant {JOBS_ROLE} on {self._project}, for bigquery.jobs.listAll."
