"""Makes Dataform calls with retries, tells one repository's failure from an outage, and names remedies."""

import re
import time
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias, TypeVar
from urllib.parse import quote

from google.api_core import exceptions as google
from google.auth.exceptions import GoogleAuthError
from google.cloud.dataform_v1 import DataformClient
from google.cloud.dataform_v1.services.dataform.transports import DataformRestTransport
from google.protobuf.json_format import ParseError
from requests import Response, Session

from dataform_catalog import gcp
from dataform_catalog.calls import Calls
from dataform_catalog.dataform.redaction import excerpt
from dataform_catalog.errors import InputError, OutageError, SyncError
from dataform_catalog.patience import Patience

Message: TypeAlias = Any
"""A raw protobuf message. The client's wrappers are slow, and take an empty message for an absent one."""

ROLE = "roles/dataform.viewer"
_LOCATION = "{location}"
_FAILURES_THAT_MAKE_AN_OUTAGE = 3
_PROBE_ATTEMPTS = 3
_CLIENT_ERRORS = (google.GoogleAPICallError, GoogleAuthError, ParseError, OSError, ValueError)
_T = TypeVar("_T")


class NotFoundError(SyncError):
    pass


class ForbiddenLocationError(SyncError):
    """A policy keeps the project out of this location."""


class Answer(NamedTuple):
    message: Message
    response: Response
    """For what the client drops."""


class _Endpoint:
    def __init__(self, transport: DataformRestTransport, timeout: float) -> None:
        self._host = transport.host
        self._client = DataformClient(transport=transport)
        self._session: Session = transport._session
        self._responses = gcp.Responses(self._session)
        self._timeout = timeout

    def get(self, method: str, request: dict[str, Any]) -> Answer:
        answer, response = self._responses.of(
            lambda: getattr(self._client, method)(request=request, timeout=self._timeout)
        )
        wrapper = next(answer.pages) if hasattr(type(answer), "pages") else answer
        return Answer(type(wrapper).pb(wrapper), response)

    def locations(self, project: str, token: str) -> tuple[list[str], str]:
        """Not through the client, which refuses a location that has a field it does not know."""
        url = f"{self._host}/v1/projects/{quote(project, safe='')}/locations"

        def send() -> None:
            response = self._session.get(url, params={"pageToken": token or None}, timeout=self._timeout)
            if not response.ok:
                raise google.from_http_response(response)  # type: ignore[no-untyped-call]

        try:
            body = self._responses.of(send)[1].json()
            ids = [row.get("locationId") or row["name"].split("/")[-1] for row in body.get("locations", [])]
        except (AttributeError, KeyError, TypeError):
            raise ParseError("Not a list of locations") from None
        return ids, body.get("nextPageToken", "")


class Connection:
    def __init__(self, endpoint: str | None, patience: Patience) -> None:
        self.calls = Calls(patience, gcp.passing)
        self._template = endpoint or DataformClient.DEFAULT_ENDPOINT
        self._credentials = gcp.credentials(self._host("global"))
        self._endpoints: dict[str, _Endpoint] = {}
        self._failing: set[str] = set()
        """Repositories that spent their retries since the last answer."""
        self._down: set[str] = set()
        """Locations that did not answer a probe since the last answer."""
        self._next_probe = 0.0

    def get(self, permission: str, method: str, **request: Any) -> Answer:
        """`method` is the client's."""
        name = request.get("parent") or request["name"]
        return self._call(permission, name, lambda endpoint: endpoint.get(method, request))

    def locations(self, project: str, token: str) -> tuple[list[str], str]:
        name = f"projects/{project}"
        return self._call("locations.list", name, lambda endpoint: endpoint.locations(project, token))

    def _host(self, location: str) -> str:
        # A location can come from the catalog, and must not send the credentials to another host.
        if _LOCATION in self._template and not re.fullmatch(r"[A-Za-z0-9-]+", location):
            raise InputError(f"{location!r} is not a location. Check dataform.locations.")
        return gcp.api_endpoint(self._template.replace(_LOCATION, location))

    def _endpoint(self, name: str) -> _Endpoint:
        host = self._host(name.partition("/locations/")[2].partition("/")[0] or "global")
        if host not in self._endpoints:
            transport = DataformRestTransport(host=host, credentials=self._credentials)
            self._endpoints.setdefault(host, _Endpoint(transport, self.calls.patience.timeout))
        return self._endpoints[host]

    def _call(self, permission: str, name: str, send: Callable[[_Endpoint], _T]) -> _T:
        repository = "/".join(name.split("/")[:6]) if "/repositories/" in name else None
        attempts = self._attempts_for(repository) if repository else self.calls.patience.attempts
        try:
            answer = self._send(name, send, attempts)
        except _CLIENT_ERRORS as error:
            if repository and gcp.passing(error):
                self._failing.add(repository)
                self._probe(repository)
            raise _explain(error, permission, name) from None
        self._failing.clear()
        self._down.clear()
        return answer

    def _send(self, name: str, send: Callable[[_Endpoint], _T], attempts: int) -> _T:
        endpoint = self._endpoint(name)
        return self.calls.retrying(
            lambda: self.calls.bounded(lambda: send(endpoint)), lambda _, tries: tries >= attempts
        )

    def _attempts_for(self, repository: str) -> int:
        """During an outage, repositories do not each wait through their retries."""
        if _location(repository) in self._down or len(self._down) >= _FAILURES_THAT_MAKE_AN_OUTAGE:
            if time.monotonic() >= self._next_probe:
                self._probe(repository)
            if self._down:
                raise OutageError(f"Dataform is down, so {repository} was not read. Try again later.")
        return 1 if len(self._failing) >= _FAILURES_THAT_MAKE_AN_OUTAGE else self.calls.patience.attempts

    def _probe(self, repository: str) -> None:
        """Tells a broken repository from a broken service, by a call that names no repository."""
        request = {"parent": _location(repository), "page_size": 1}
        attempts = min(self.calls.patience.attempts, _PROBE_ATTEMPTS)
        try:
            self._send(repository, lambda endpoint: endpoint.get("list_repositories", request), attempts)
        except _CLIENT_ERRORS as error:
            if gcp.passing(error):
                self._down.add(_location(repository))
                self._next_probe = time.monotonic() + self.calls.patience.max_wait
                return
        self._down.clear()


def _location(repository: str) -> str:
    return repository.partition("/repositories/")[0]


def _explain(error: Exception, permission: str, name: str) -> SyncError:
    call = f"dataform.{permission} on {name}"
    if isinstance(error, google.GoogleAPICallError):
        # The client puts the method and the URL ahead of the service's words.
        said = f"{error.code and int(error.code)}: {excerpt(error.message.partition(': ')[2])}"
    else:
        said = "no answer in time" if isinstance(error, TimeoutError) else type(error).__name__
    quota_remedy = gcp.quota_project_remedy(error, "dataform.googleapis.com", name.split("/")[1])
    if gcp.passing(error):
        remedy = quota_remedy or "Check the network and dataform.endpoint, or try later."
        return OutageError(f"Dataform kept failing {call} ({said}). {remedy}")
    if isinstance(error, GoogleAuthError | google.Unauthorized):
        return SyncError(f"Google refused the credentials for {call} ({said}). {gcp.SIGN_IN}.")
    if gcp.error_info(error).get("reason") == "LOCATION_POLICY_VIOLATED":
        return ForbiddenLocationError(
            f"A location policy forbids {call} ({said}). Leave the location out of dataform.locations, or "
            "give a regional dataform.endpoint."
        )
    if quota_remedy or isinstance(error, google.Forbidden):
        remedy = quota_remedy or f"Check that it exists, and grant {ROLE}."
        return SyncError(f"Dataform refused {call} ({said}). {remedy}")
    if isinstance(error, google.NotFound):
        return NotFoundError(f"Dataform does not have {name} ({said}). Check the name; it may be deleted.")
    return SyncError(f"Dataform cannot answer {call} ({said}). Check the name and dataform.endpoint.")
