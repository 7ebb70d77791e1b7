"""Tries each Dataform permission that a sync would use, by making the read that needs it."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from dataform_catalog.config import Config, Dataform
from dataform_catalog.dataform.api import DataformApi, Page, last_segment
from dataform_catalog.dataform.connection import Message, NotFoundError
from dataform_catalog.dataform.discovery import list_hosted
from dataform_catalog.errors import OutageError, SyncError
from dataform_catalog.names import RepositoryName
from dataform_catalog.patience import Patience
from dataform_catalog.verdicts import Status, Verdict

_MAX_REPOSITORIES_TRIED = 5
_FOR_ACTIONS = (
    "repositories.get",
    "releaseConfigs.list",
    "releaseConfigs.get",
    "workflowConfigs.list",
    "compilationResults.list",
    "compilationResults.get",
    "compilationResults.query",
)
_FOR_RUNS = ("workflowInvocations.list", "workflowInvocations.query")
_T = TypeVar("_T")


def permission_checks(config: Config, patience: Patience) -> Iterator[Verdict]:
    subject = "Google credentials for Dataform"
    try:
        api = DataformApi(config.dataform.endpoint, patience)
    except SyncError as error:
        yield Verdict(Status.FAIL, subject, str(error))
        return
    yield Verdict(Status.PASS, subject)
    with_runs = config.capabilities.run_metadata or config.capabilities.runtime_lineage
    for project in dict.fromkeys(config.dataform.projects):
        yield from _ProjectProbe(api, project, with_runs).run(config.dataform)


def _first(pages: Iterator[Page]) -> Message | None:
    return next((item for page in pages for item in page.items), None)


class _ProjectProbe:
    def __init__(self, api: DataformApi, project: str, with_runs: bool) -> None:
        self._api = api
        self._project = project
        self._permissions = _FOR_ACTIONS + (_FOR_RUNS if with_runs else ())
        self._verdicts: dict[str, Verdict] = {}
        self._is_down = False

    def run(self, settings: Dataform) -> Iterator[Verdict]:
        for repository in self._repositories(settings)[:_MAX_REPOSITORIES_TRIED]:
            if not self._verdicts.keys() >= set(self._permissions):
                self._try_on(repository)
        for permission in self._permissions:
            if permission not in self._verdicts:
                self._record(permission, Status.UNKNOWN, "Nothing could be read to try it on.")
        yield from self._verdicts.values()

    def _repositories(self, settings: Dataform) -> list[RepositoryName]:
        project = self._project
        locations = settings.locations or self._try("locations.list", lambda: self._api.locations(project))
        if not locations:
            self._record("repositories.list", Status.UNKNOWN, "No location is known to try it in.")
            return []
        listing = list_hosted(
            self._api, settings.model_copy(update={"projects": (project,), "locations": locations})
        )
        problems = [*map(str, listing.failures.values()), *(warning.text for warning in listing.warnings)]
        self._record("repositories.list", Status.FAIL if problems else Status.PASS, " ".join(problems))
        return [name for name in listing.selected if settings.repositories.selects_repository(name)]

    def _try_on(self, name: RepositoryName) -> None:
        api = self._api
        self._try("repositories.get", lambda: api.repository(name))
        releases = self._try("releaseConfigs.list", lambda: api.release_configs(name)) or []
        if releases:
            self._try("releaseConfigs.get", lambda: api.release_config(name, last_segment(releases[0].name)))
        self._try("workflowConfigs.list", lambda: api.workflow_configs(name))
        newest = self._try("compilationResults.list", lambda: _first(api.compilations(name)))
        known = [*(release.release_compilation_result for release in releases), newest and newest.name]
        if id_ := last_segment(next(filter(None, known), "")):
            self._try("compilationResults.get", lambda: api.compilation(name, id_))
            self._try("compilationResults.query", lambda: next(api.compiled_actions(name, id_), None))
        if _FOR_RUNS[0] in self._permissions and (
            invocation := self._try("workflowInvocations.list", lambda: _first(api.invocations(name)))
        ):
            actions = api.invoked_actions(name, last_segment(invocation.name))
            self._try("workflowInvocations.query", lambda: next(actions, None))

    def _try(self, permission: str, read: Callable[[], _T]) -> _T | None:
        if self._is_down:
            return None
        try:
            answer = read()
        except SyncError as error:
            self._is_down = isinstance(error, OutageError)
            # A compilation can expire between two calls, which says nothing about the permission.
            expired = isinstance(error, NotFoundError) and permission.startswith("compilationResults")
            self._record(permission, Status.UNKNOWN if expired else Status.FAIL, str(error))
            return None
        if permission not in self._verdicts:
            self._record(permission, Status.PASS)
        return answer

    def _record(self, permission: str, status: Status, detail: str = "") -> None:
        self._verdicts[permission] = Verdict(status, f"dataform.{permission} in {self._project}", detail)
