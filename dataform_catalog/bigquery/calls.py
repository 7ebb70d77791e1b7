"""Makes BigQuery calls with retries, and tells one object's failure from that of the whole service."""

import textwrap
import threading
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

import requests
from google.api_core.exceptions import GoogleAPICallError, Unauthorized
from google.auth.exceptions import GoogleAuthError
from google.cloud import bigquery

from dataform_catalog import gcp
from dataform_catalog.bigquery.metadata import ROLE, Reason, Unavailable
from dataform_catalog.calls import Calls
from dataform_catalog.errors import InputError, OutageError, SyncError
from dataform_catalog.patience import Patience

FAILURES_IN_AN_OUTAGE = 3
_SERVICE = "bigquery.googleapis.com"

# What the client raises for an answer that is not the resource it asked for.
_MALFORMED = (KeyError, TypeError, ValueError, AttributeError)
_CLIENT_ERRORS = (GoogleAPICallError, GoogleAuthError, OSError, *_MALFORMED)

_K = TypeVar("_K")
_T = TypeVar("_T")


@dataclass(frozen=True)
class Request(Generic[_T]):
    subject: str
    permission: str
    send: Callable[..., object]
    """Calls the client once. It takes the client, and the keywords `retry` and `timeout`."""
    read: Callable[[bytes], _T]
    """Translates the answer's body."""
    role: str = f"{ROLE} on its dataset or project"
    is_private: bool = False
    """Whether BigQuery's words about it may hold literals or user names."""


class Caller:
    """Once BigQuery is down or has refused the credentials, every later call fails at once."""

    def __init__(self, connect: Callable[[], bigquery.Client], patience: Patience, way_out: str) -> None:
        """`way_out` says how to do without these calls."""
        self._connect = connect
        self._way_out = way_out
        self._calls = Calls(patience, gcp.passing)
        self._lock = threading.Lock()
        self._connection: tuple[bigquery.Client, gcp.Responses] | None = None
        self._given_up: set[str] = set()
        """Subjects that spent their retries since the last answer."""
        self._last_answered: Request[Any] | None = None

    def each(self, read: Callable[[_K], _T], keys: Collection[_K]) -> dict[_K, _T]:
        """Reads concurrently. Only `read` may use `call`."""
        if keys and self._connection is None:
            # A failed look-up of credentials takes seconds, so it is not repeated.
            self._calls.raise_failure()
            self._connection = self._open()
        return gcp.concurrently(self._calls, read, keys)

    def call(self, request: Request[_T]) -> _T | Unavailable:
        answer: _T | Unavailable
        try:
            answer = self._calls.call(partial(self._try, request))
        except _CLIENT_ERRORS as error:
            if gcp.passing(error):
                return self._give_up(request, error)
            # Anonymous credentials meet a 401 by trying to refresh, which raises an auth error.
            if isinstance(error, Unauthorized | GoogleAuthError):
                message = f"BigQuery did not accept the Google credentials. {gcp.SIGN_IN}. {self._way_out}"
                raise self._fail(SyncError(message)) from None
            answer = _refusal(request, error)
        self._last_answered = request
        self._given_up = set()
        return answer

    def _open(self) -> tuple[bigquery.Client, gcp.Responses]:
        try:
            client = self._connect()
        except InputError as error:
            raise self._fail(InputError(f"bigquery.endpoint: {error}")) from None
        except SyncError as error:
            raise self._fail(SyncError(f"Cannot read BigQuery. {error} {self._way_out}")) from None
        session: requests.Session = client._http
        # requests would scan the environment for these at each call, which is a third of the call's work.
        found = session.merge_environment_settings(client._connection.API_BASE_URL, {}, None, None, None)
        session.proxies, session.verify, session.trust_env = found["proxies"], found["verify"], False
        return client, gcp.Responses(session)

    def _try(self, request: Request[_T]) -> _T:
        assert self._connection
        client, responses = self._connection
        # The client's own retries would go on for ten minutes.
        send = partial(request.send, client, retry=None, timeout=self._calls.patience.timeout)
        return request.read(responses.of(send)[1].content)

    def _fail(self, failure: SyncError) -> SyncError:
        self._calls.give_up(failure)
        return failure

    def _give_up(self, request: Request[Any], error: Exception) -> Unavailable:
        cause, remedy = _cause(error), gcp.quota_project_remedy(error, _SERVICE, "the quota project")
        with self._lock:
            self._given_up.add(request.subject)
            if not self._calls.failure and len(self._given_up) >= FAILURES_IN_AN_OUTAGE:
                if self._still_answers():
                    self._given_up = set()
                else:
                    remedy = remedy or "Check the network and bigquery.endpoint, or run again later."
                    message = f"BigQuery is not answering: several reads in a row kept failing ({cause})."
                    self._fail(OutageError(f"{message} {remedy}"))
        self._calls.raise_failure()
        message = f"BigQuery kept failing to give {request.subject} ({cause})."
        return Unavailable(Reason.UNREADABLE, f"{message} {remedy or 'The next run tries again.'}")

    def _still_answers(self) -> bool:
        """Failing tables finish last, so they come in a row even when BigQuery is well. This tells."""
        if self._last_answered is None:
            return False
        try:
            self._calls.bounded(partial(self._try, self._last_answered))
        except _CLIENT_ERRORS as error:
            return not gcp.passing(error)
        return True


def _refusal(request: Request[Any], error: Exception) -> Unavailable:
    subject = request.subject
    if not isinstance(error, GoogleAPICallError) or not _is_from_google(error):
        return Unavailable(
            Reason.UNREADABLE,
            f"The answer for {subject} is not BigQuery's ({_cause(error)}). "
            "Check bigquery.endpoint and any proxy.",
        )
    if remedy := gcp.quota_project_remedy(error, _SERVICE, "the quota project"):
        return Unavailable(Reason.UNREADABLE, f"BigQuery refused {subject} ({_cause(error)}). {remedy}")
    if error.code == 404:
        return Unavailable(
            Reason.NOT_FOUND,
            f"BigQuery has no {subject}. Check the name and its case, or run the action that builds it.",
        )
    if error.code == 403 and _detail(error).get("reason") in (None, "accessDenied"):
        return Unavailable(
            Reason.UNREADABLE,
            f"BigQuery denied {request.permission} on {subject}, or it does not exist. Grant {request.role}.",
        )
    # A quota, billing or a service perimeter: no role would help.
    said = "" if request.is_private else textwrap.shorten(str(_detail(error).get("message", "")), 300)
    return Unavailable(Reason.UNREADABLE, f"BigQuery refused {subject} ({_cause(error)}). {said}".rstrip())


def _is_from_google(error: GoogleAPICallError) -> bool:
    """A proxy's error page must not pass for a missing table."""
    try:
        return "error" in error.response.json()
    except _MALFORMED:
        return False


def _detail(error: GoogleAPICallError) -> dict[str, object]:
    return next((detail for detail in error.errors if isinstance(detail, dict)), {})


def _cause(error: Exception) -> str:
    """Never the error's own text, which can quote a proxy's URL with its password."""
    if isinstance(error, GoogleAPICallError):
        return f"HTTP {error.code or 0:d} {_detail(error).get('reason', '')}".rstrip()
    if isinstance(error, requests.Timeout | TimeoutError):
        return "no answer in time"
    return "an unreadable answer" if isinstance(error, _MALFORMED) else "the connection failed"
