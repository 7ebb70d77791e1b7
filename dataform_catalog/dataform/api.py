"""The Dataform API's reads, with paging, retries and errors that name a remedy. It cannot write."""

import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias, TypeVar
from urllib.parse import quote

import requests
from google.api_core import exceptions as google
from google.auth.credentials import Credentials
from google.auth.exceptions import GoogleAuthError
from google.cloud.dataform_v1 import DataformClient
from google.cloud.dataform_v1.services.dataform.transports import DataformRestTransport
from google.protobuf.json_format import ParseError

from dataform_catalog import gcp
from dataform_catalog.dataform.redaction import excerpt
from dataform_catalog.errors import OutageError, SyncError
from dataform_catalog.names import RepositoryName
from dataform_catalog.patience import Patience

Message: TypeAlias = Any
"""A raw protobuf message. The client's wrappers are slow, and take an empty message for an absent one."""

ROLE = "roles/dataform.viewer"
_PAGE_SIZE = 1000
_MAX_PAGES = 10_000
_FAILURES_THAT_MAKE_AN_OUTAGE = 3
_PROBE_ATTEMPTS = 3
_CLIENT_ERRORS = (google.GoogleAPICallError, GoogleAuthError, ParseError, OSError, ValueError)
_T = TypeVar("_T")


class NotFoundError(SyncError):
    pass


def last_segment(resource_name: str) -> str:
    """All of a reference that can be trusted: it may hold the project's number for its id."""
    return resource_name.rpartition("/")[2]


class _Transport(DataformRestTransport):
    """Gives access to raw answers, for what the client drops or chokes on."""

    def __init__(self, host: str, credentials: Credentials) -> None:
        super().__init__(host=host, credentials=credentials)
        self.session: requests.Session = self._session
        self.last = threading.local()
        self.session.hooks["response"].append(lambda answer, **_: setattr(self.last, "answer", answer))

    def attempt(self, send: Callable[[], _T]) -> _T:
        self.last.answer = None
        try:
            return send()
        # The client trips over an error in another shape than Google's, such as a gateway's.
        except (AttributeError, TypeError):
            if (answer := self.last.answer) is None or answer.ok:
                raise
            message = f"GET {answer.url}: {answer.text}"
            raise google.from_http_status(answer.status_code, message, response=answer) from None  # type: ignore[no-untyped-call]


class DataformApi:
    def __init__(self, endpoint: str | None, patience: Patience) -> None:
        host = gcp.api_endpoint(endpoint) or DataformClient.DEFAULT_ENDPOINT
        self._transport = _Transport(host, gcp.credentials(endpoint))
        self._client = DataformClient(transport=self._transport)
        self._patience = patience
        self._failing: set[RepositoryName] = set()
        """Repositories that spent their retries since the last answer."""
        self._down: set[str] = set()
        """Locations that did not answer a probe since the last answer."""
        self._next_probe = 0.0

    def locations(self, project: str) -> tuple[str, ...]:
        # Not through the client, which refuses a location that has a field it does not know.
        def page(token: str) -> tuple[list[str], str]:
            url = f"{self._transport.host}/v1/projects/{quote(project, safe='')}/locations"
            query = {"pageToken": token} if token else {}
            answer = self._transport.session.get(url, params=query, timeout=self._patience.timeout)
            if not answer.ok:
                raise google.from_http_response(answer)  # type: ignore[no-untyped-call]
            try:
                body = answer.json()
                rows = body.get("locations", [])
                ids = [row.get("locationId") or last_segment(row["name"]) for row in rows]
            except (AttributeError, KeyError, TypeError):
                raise ParseError("Not a list of locations") from None
            return ids, body.get("nextPageToken", "")

        name = f"projects/{project}"
        pages = _follow_tokens(lambda token: self._call("locations.list", name, partial(page, token)), name)
        return tuple(location for locations in pages for location in locations)

    def repository_pages(self, project: str, location: str) -> Iterator[Message]:
        """Whole pages, since each has its own `unreachable`."""
        parent = f"projects/{project}/locations/{location}"
        return self._pages("repositories.list", self._client.list_repositories, parent=parent)

    def repository(self, name: RepositoryName) -> Message:
        return self._get("repositories.get", self._client.get_repository, name=str(name))

    def release_configs(self, repository: RepositoryName) -> list[Message]:
        pages = self._list("releaseConfigs.list", self._client.list_release_configs, parent=str(repository))
        return [config for page in pages for config in page.release_configs]

    def release_config(self, repository: RepositoryName, id_: str) -> Message:
        name = f"{repository}/releaseConfigs/{id_}"
        return self._get("releaseConfigs.get", self._client.get_release_config, name=name)

    def workflow_configs(self, repository: RepositoryName) -> list[Message]:
        pages = self._list("workflowConfigs.list", self._client.list_workflow_configs, parent=str(repository))
        return [config for page in pages for config in page.workflow_configs]

    def compilations(self, repository: RepositoryName) -> Iterator[Message]:
        """Newest first."""
        request = {"parent": str(repository), "order_by": "create_time desc", "page_size": 100}
        for page in self._list("compilationResults.list", self._client.list_compilation_results, **request):
            yield from page.compilation_results

    def compilation(self, repository: RepositoryName, id_: str) -> Message:
        name = f"{repository}/compilationResults/{id_}"
        return self._get("compilationResults.get", self._client.get_compilation_result, name=name)

    def compiled_actions(self, repository: RepositoryName, id_: str) -> Iterator[tuple[Message, str | None]]:
        """Each action with the name of its kind, if that is known."""
        name = f"{repository}/compilationResults/{id_}"
        for page in self._list(
            "compilationResults.query", self._client.query_compilation_result_actions, name=name
        ):
            actions = page.compilation_result_actions
            kinds = [action.WhichOneof("compiled_object") for action in actions]
            if None in kinds:
                # The client drops a unit test's field as it drops any other that is new to it.
                rows = self._transport.last.answer.json().get("compilationResultActions", [])
                for index, row in enumerate(rows):
                    if "bigqueryUnitTest" in row:
                        kinds[index] = "unit_test"
            yield from zip(actions, kinds, strict=True)

    def invocations(self, repository: RepositoryName) -> Iterator[Message]:
        """Newest first in practice: the API orders by name alone, and ids begin with the time."""
        request = {"parent": str(repository), "order_by": "name desc", "page_size": 100}
        for page in self._list("workflowInvocations.list", self._client.list_workflow_invocations, **request):
            yield from page.workflow_invocations

    def invoked_actions(self, repository: RepositoryName, id_: str) -> Iterator[Message]:
        name = f"{repository}/workflowInvocations/{id_}"
        for page in self._list(
            "workflowInvocations.query", self._client.query_workflow_invocation_actions, name=name
        ):
            yield from page.workflow_invocation_actions

    def _list(self, permission: str, method: Callable[..., Any], **request: Any) -> Iterator[Message]:
        """Pages of a listing that is complete: what an incomplete one lacks would look deleted."""
        for page in self._pages(permission, method, **request):
            if unreachable := ", ".join(getattr(page, "unreachable", ())):
                raise OutageError(
                    f"Dataform could not reach {unreachable} for dataform.{permission} on "
                    f"{request['parent']}. Try again later."
                )
            yield page

    def _pages(self, permission: str, method: Callable[..., Any], **request: Any) -> Iterator[Message]:
        def page(token: str) -> tuple[Message, str]:
            message = self._get(permission, method, **{"page_size": _PAGE_SIZE, **request}, page_token=token)
            return message, message.next_page_token

        return _follow_tokens(page, request.get("parent") or request["name"])

    def _get(self, permission: str, method: Callable[..., Any], **request: Any) -> Message:
        def send() -> Message:
            answer = method(request=request, timeout=self._patience.timeout)
            wrapper = next(answer.pages) if hasattr(type(answer), "pages") else answer
            return type(wrapper).pb(wrapper)

        return self._call(permission, request.get("parent") or request["name"], send)

    def _call(self, permission: str, name: str, send: Callable[[], _T]) -> _T:
        parts = name.split("/")
        repository = RepositoryName(*parts[1:6:2]) if len(parts) >= 6 else None
        patience = self._patience_for(repository) if repository else self._patience
        try:
            answer = gcp.retry(patience)(self._transport.attempt)(send)
        except _CLIENT_ERRORS as error:
            if repository and gcp.is_transient(error):
                self._failing.add(repository)
                self._probe(repository)
            raise _explain(error, permission, name) from None
        self._failing.clear()
        self._down.clear()
        return answer

    def _patience_for(self, repository: RepositoryName) -> Patience:
        """During an outage, repositories do not each wait through their retries."""
        if _location(repository) in self._down or len(self._down) >= _FAILURES_THAT_MAKE_AN_OUTAGE:
            if time.monotonic() >= self._next_probe:
                self._probe(repository)
            if self._down:
                raise OutageError(f"Dataform is down, so {repository} was not read. Try again later.")
        is_hopeless = len(self._failing) >= _FAILURES_THAT_MAKE_AN_OUTAGE
        return replace(self._patience, attempts=1) if is_hopeless else self._patience

    def _probe(self, repository: RepositoryName) -> None:
        """Tells a broken repository from a broken service, by a call that names no repository."""
        request = {"parent": _location(repository), "page_size": 1}
        send = partial(self._client.list_repositories, request=request, timeout=self._patience.timeout)
        patience = replace(self._patience, attempts=min(self._patience.attempts, _PROBE_ATTEMPTS))
        try:
            gcp.retry(patience)(self._transport.attempt)(send)
        except _CLIENT_ERRORS as error:
            if gcp.is_transient(error):
                self._down.add(_location(repository))
                self._next_probe = time.monotonic() + self._patience.max_wait
                return
        self._down.clear()


def _location(repository: RepositoryName) -> str:
    return f"projects/{repository.project}/locations/{repository.location}"


def _follow_tokens(fetch: Callable[[str], tuple[_T, str]], name: str) -> Iterator[_T]:
    token, seen = "", set[str]()
    while token not in seen and len(seen) < _MAX_PAGES:
        seen.add(token)
        page, token = fetch(token)
        yield page
        if not token:
            return
    raise OutageError(f"Dataform's pages for {name} do not end. Try again later.")


def _explain(error: Exception, permission: str, name: str) -> SyncError:
    call = f"dataform.{permission} on {name}"
    if isinstance(error, google.GoogleAPICallError):
        # The client puts the method and the URL ahead of the service's words.
        said = f"{error.code and int(error.code)}: {excerpt(error.message.partition(': ')[2])}"
    else:
        said = type(error).__name__
    if gcp.is_transient(error):
        return OutageError(
            f"Dataform kept failing {call} ({said}). Check the network and dataform.endpoint, or try later."
        )
    if isinstance(error, GoogleAuthError | google.Unauthorized):
        return SyncError(f"Google refused the credentials for {call} ({said}). {gcp.SIGN_IN}.")
    if isinstance(error, google.Forbidden):
        remedy = (
            f"Enable dataform.googleapis.com in {name.split('/')[1]}"
            if error.reason == "SERVICE_DISABLED"
            else f"Check that it exists, and grant {ROLE}"
        )
        return SyncError(f"Dataform refused {call} ({said}). {remedy}.")
    if isinstance(error, google.NotFound):
        return NotFoundError(f"Dataform does not have {name} ({said}). Check the name; it may be deleted.")
    return SyncError(f"Dataform cannot answer {call} ({said}). Check the name and dataform.endpoint.")
