"""The Dataform API's reads, with paging. It cannot write."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

from dataform_catalog.dataform.connection import Answer, Connection, Message
from dataform_catalog.errors import OutageError
from dataform_catalog.names import RepositoryName
from dataform_catalog.patience import Patience

ACTION_STATES = ("PENDING", "RUNNING", "SKIPPED", "DISABLED", "SUCCEEDED", "CANCELLED", "FAILED", "QUEUED")
"""In the order of their numbers."""
_PAGE_SIZE = 1000
_SHORT_PAGE_SIZE = 100
"""For listings of which the first few are commonly enough."""
_MAX_PAGES = 10_000
_T = TypeVar("_T")


class Page(NamedTuple):
    items: Sequence[Message]
    is_last: bool


def last_segment(resource_name: str) -> str:
    """All of a reference that can be trusted: it may hold the project's number for its id."""
    return resource_name.rpartition("/")[2]


class DataformApi:
    def __init__(self, endpoint: str | None, patience: Patience) -> None:
        self._connection = Connection(endpoint, patience)
        self.calls = self._connection.calls

    def locations(self, project: str) -> tuple[str, ...]:
        pages = _follow_tokens(partial(self._connection.locations, project), f"projects/{project}")
        return tuple(location for locations in pages for location in locations)

    def repository_pages(self, project: str, location: str) -> Iterator[Message]:
        """Whole pages, since each has its own `unreachable`."""
        parent = f"projects/{project}/locations/{location}"
        return (page for page, _ in self._pages("repositories.list", "list_repositories", parent=parent))

    def repository(self, name: RepositoryName) -> Message:
        return self._connection.get("repositories.get", "get_repository", name=str(name)).message

    def release_configs(self, repository: RepositoryName) -> list[Message]:
        pages = self._list("releaseConfigs.list", "list_release_configs", parent=str(repository))
        return [config for page, _ in pages for config in page.release_configs]

    def release_config(self, repository: RepositoryName, id_: str) -> Message:
        name = f"{repository}/releaseConfigs/{id_}"
        return self._connection.get("releaseConfigs.get", "get_release_config", name=name).message

    def workflow_configs(self, repository: RepositoryName) -> list[Message]:
        pages = self._list("workflowConfigs.list", "list_workflow_configs", parent=str(repository))
        return [config for page, _ in pages for config in page.workflow_configs]

    def compilations(self, repository: RepositoryName) -> Iterator[Page]:
        """Newest first."""
        request = {"parent": str(repository), "order_by": "create_time desc", "page_size": _SHORT_PAGE_SIZE}
        for page, _ in self._list("compilationResults.list", "list_compilation_results", **request):
            yield Page(page.compilation_results, not page.next_page_token)

    def compilation(self, repository: RepositoryName, id_: str) -> Message:
        name = f"{repository}/compilationResults/{id_}"
        return self._connection.get("compilationResults.get", "get_compilation_result", name=name).message

    def compiled_actions(self, repository: RepositoryName, id_: str) -> Iterator[tuple[Message, str | None]]:
        """Each action with the name of its kind, if that is known."""
        name = f"{repository}/compilationResults/{id_}"
        pages = self._list("compilationResults.query", "query_compilation_result_actions", name=name)
        for page, response in pages:
            actions = page.compilation_result_actions
            kinds = [action.WhichOneof("compiled_object") for action in actions]
            if None in kinds:
                # The client drops a unit test's field as it drops any other that is new to it.
                for index, row in enumerate(response.json().get("compilationResultActions", [])):
                    if "bigqueryUnitTest" in row:
                        kinds[index] = "unit_test"
            yield from zip(actions, kinds, strict=True)

    def invocations(self, repository: RepositoryName) -> Iterator[Page]:
        """Newest first in practice: the API orders by name alone, and ids begin with the time."""
        request = {"parent": str(repository), "order_by": "name desc", "page_size": _SHORT_PAGE_SIZE}
        for page, _ in self._list("workflowInvocations.list", "list_workflow_invocations", **request):
            yield Page(page.workflow_invocations, not page.next_page_token)

    def invoked_actions(self, repository: RepositoryName, id_: str) -> Iterator[Message]:
        name = f"{repository}/workflowInvocations/{id_}"
        pages = self._list("workflowInvocations.query", "query_workflow_invocation_actions", name=name)
        for page, response in pages:
            actions = page.workflow_invocation_actions
            if b'"QUEUED"' in response.content:
                # The client knows no such state. It keeps its number, but takes its name for PENDING.
                for action, row in zip(actions, response.json()["workflowInvocationActions"], strict=True):
                    if row.get("state") == "QUEUED":
                        action.state = ACTION_STATES.index("QUEUED")
            yield from actions

    def _list(self, permission: str, method: str, **request: Any) -> Iterator[Answer]:
        """Pages of a listing that is complete: what an incomplete one lacks would look deleted."""
        for answer in self._pages(permission, method, **request):
            if unreachable := ", ".join(getattr(answer.message, "unreachable", ())):
                raise OutageError(
                    f"Dataform could not reach {unreachable} for dataform.{permission} on "
                    f"{request['parent']}. Try again later."
                )
            yield answer

    def _pages(self, permission: str, method: str, **request: Any) -> Iterator[Answer]:
        def page(token: str) -> tuple[Answer, str]:
            paged = {"page_size": _PAGE_SIZE, **request, "page_token": token}
            answer = self._connection.get(permission, method, **paged)
            return answer, answer.message.next_page_token

        return _follow_tokens(page, request.get("parent") or request["name"])


def _follow_tokens(fetch: Callable[[str], tuple[_T, str]], name: str) -> Iterator[_T]:
    token, seen = "", set[str]()
    while token not in seen and len(seen) < _MAX_PAGES:
        seen.add(token)
        page, token = fetch(token)
        yield page
        if not token:
            return
    raise OutageError(f"Dataform's pages for {name} do not end. Try again later.")
