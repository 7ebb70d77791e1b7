"""Makes BigQuery calls with retries, and tells one object's failure from that of the whole service."""

import textwrap
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import requests
from google.api_core.exceptions import GoogleAPICallError, Unauthorized
from google.auth.exceptions import GoogleAuthError
from requests.adapters import DEFAULT_POOLSIZE

from dataform_catalog import gcp
from dataform_catalog.bigquery.metadata import ROLE, WITHOUT_THE_API, Reason, Unavailable
from dataform_catalog.errors import OutageError, SyncError
from dataform_catalog.patience import Patience

CONCURRENCY = DEFAULT_POOLSIZE
"""As many as the client's pool keeps connections. At 100 ms a call it is also BigQuery's rate limit."""
FAILURES_IN_AN_OUTAGE = 3

# What the client raises for an answer that is not the resource it asked for.
_MALFORMED = (KeyError, TypeError, ValueError, AttributeError)

_K = TypeVar("_K")
_T = TypeVar("_T")


@dataclass(frozen=True)
class Request(Generic[_T]):
    subject: str
    permission: str
    send: Callable[[float], _T]
    """One try, given its timeout."""


class Caller:
    """Once BigQuery is down or has refused the credentials, every later call fails at once."""

    def __init__(self, patience: Patience) -> None:
        self._patience = patience
        self._lock = threading.Lock()
        self._given_up: set[str] = set()
        """Subjects that spent their retries since the last answer."""
        self._last_answered: Request[Any] | None = None
        self._failure: SyncError | None = None

    def each(self, read: Callable[[_K], _T], keys: Iterable[_K]) -> dict[_K, _T]:
        """Reads concurrently. A failure of the whole service does not wait for the calls under way."""
        pool = ThreadPoolExecutor(CONCURRENCY, thread_name_prefix="bigquery")
        try:
            futures = {key: pool.submit(read, key) for key in dict.fromkeys(keys)}
            for future in as_completed(futures.values()):
                future.result()
        except BaseException:
            # Ends the other threads' retries, which would otherwise hold up the process's exit.
            self._failure = self._failure or OutageError("Reading BigQuery was interrupted. Run again.")
            raise
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return {key: future.result() for key, future in futures.items()}

    def call(self, request: Request[_T]) -> _T | Unavailable:
        answer: _T | Unavailable
        try:
            answer = gcp.retry(self._patience)(self._try)(request)
        except (GoogleAPICallError, GoogleAuthError, OSError, *_MALFORMED) as error:
            if gcp.is_transient(error):
                return self._give_up(request, error)
            # Anonymous credentials meet a 401 by trying to refresh, which raises an auth error.
            if isinstance(error, Unauthorized | GoogleAuthError):
                self._failure = SyncError(
                    f"BigQuery did not accept the Google credentials. {gcp.SIGN_IN}. {WITHOUT_THE_API}"
                )
                raise self._failure from None
            answer = _refusal(request, error)
        self._last_answered = request
        self._given_up = set()
        return answer

    def _try(self, request: Request[_T]) -> _T:
        if self._failure:
            raise self._failure
        return request.send(self._patience.timeout)

    def _give_up(self, request: Request[Any], error: Exception) -> Unavailable:
        cause = _cause(error)
        with self._lock:
            self._given_up.add(request.subject)
            if not self._failure and len(self._given_up) >= FAILURES_IN_AN_OUTAGE:
                if self._still_answers():
                    self._given_up = set()
                else:
                    self._failure = OutageError(
                        f"BigQuery is not answering: several tables in a row failed "
                        f"{self._patience.attempts} tries each ({cause}). "
                        "Check the network and bigquery.endpoint, or run again later."
                    )
        if self._failure:
            raise self._failure from None
        return Unavailable(
            Reason.UNREADABLE,
            f"BigQuery failed {self._patience.attempts} tries to read {request.subject} ({cause}). "
            "The next run tries again.",
        )

    def _still_answers(self) -> bool:
        """Failing tables finish last, so they come in a row even when BigQuery is well. This tells."""
        if self._last_answered is None:
            return False
        try:
            self._last_answered.send(self._patience.timeout / 4)
        except (GoogleAPICallError, GoogleAuthError, OSError, *_MALFORMED) as error:
            return not gcp.is_transient(error)
        return True


def _refusal(request: Request[Any], error: Exception) -> Unavailable:
    subject = request.subject
    if not isinstance(error, GoogleAPICallError) or not _is_from_google(error):
        return Unavailable(
            Reason.UNREADABLE,
            f"The answer for {subject} is not BigQuery's ({_cause(error)}). "
            "Check bigquery.endpoint and any proxy.",
        )
    if error.code == 404:
        return Unavailable(
            Reason.NOT_FOUND,
            f"BigQuery has no {subject}. Check the name and its case, or run the action that builds it.",
        )
    if error.code == 403 and _detail(error).get("reason") in (None, "accessDenied"):
        return Unavailable(
            Reason.UNREADABLE,
            f"BigQuery denied {request.permission} on {subject}, or it does not exist. "
            f"Grant {ROLE} on its dataset or project.",
        )
    # A quota, billing or a service perimeter: no role would help.
    said = textwrap.shorten(str(_detail(error).get("message", "")), 300)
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
    if isinstance(error, requests.Timeout):
        return "no answer in time"
    return "an unreadable answer" if isinstance(error, _MALFORMED) else "the connection failed"
