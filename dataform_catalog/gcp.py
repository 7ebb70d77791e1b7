"""What the Dataform and BigQuery clients share: credentials, endpoints, and what their errors mean."""

import ipaddress
import json
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any, TypeVar
from urllib.parse import urlsplit

import google.auth
import requests
from google.api_core.exceptions import GoogleAPICallError, from_http_status
from google.auth.credentials import AnonymousCredentials, Credentials
from google.auth.exceptions import GoogleAuthError, TransportError
from google.protobuf.json_format import ParseError
from requests.adapters import DEFAULT_POOLSIZE

from dataform_catalog.calls import Calls, Passing, retry_after
from dataform_catalog.errors import InputError, OutageError, SyncError

CONCURRENCY = DEFAULT_POOLSIZE
"""As many as a client's pool keeps connections. At 100 ms a call it is also BigQuery's rate limit."""
KEY_FILE_VARIABLE = "GOOGLE_APPLICATION_CREDENTIALS"
SIGN_IN = (
    f"Run `gcloud auth application-default login`, or set {KEY_FILE_VARIABLE} to a service account's key file"
)

_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
_TRANSIENT_STATUSES = frozenset({408, 500, 502, 503, 504})
_BROKEN_CONNECTION = (
    ConnectionError,
    TimeoutError,
    TransportError,
    requests.ConnectionError,
    requests.Timeout,
    requests.exceptions.ChunkedEncodingError,
    requests.exceptions.ContentDecodingError,
)
_TRUNCATED_ANSWER = (json.JSONDecodeError, requests.JSONDecodeError, ParseError, UnicodeDecodeError)

_K = TypeVar("_K")
_T = TypeVar("_T")


def _is_loopback(endpoint: str) -> bool:
    try:
        host = urlsplit(endpoint if "://" in endpoint else f"//{endpoint}").hostname
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def api_endpoint(endpoint: str) -> str:
    """The endpoint as a URL. Without a scheme, loopback means plain HTTP."""
    url = endpoint if "://" in endpoint else f"{'http' if _is_loopback(endpoint) else 'https'}://{endpoint}"
    try:
        parts = urlsplit(url)
        is_sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_sound = False
    if not is_sound or "@" in url:
        raise InputError("An endpoint must look like https://host or host:port, with no credentials in it.")
    return url.rstrip("/")


def credentials(endpoint: str | None) -> Credentials:
    """Anonymous for a loopback endpoint, with no lookup; otherwise Application Default Credentials."""
    if endpoint is not None and _is_loopback(endpoint):
        return AnonymousCredentials()  # type: ignore[no-untyped-call]
    try:
        found: Credentials = google.auth.default(scopes=[_SCOPE])[0]
    # The library trips over JSON of another shape. Its messages can quote the key, so none is passed on.
    except (GoogleAuthError, OSError, ValueError, AttributeError, TypeError):
        raise SyncError(_why_no_credentials()) from None
    return found


def _why_no_credentials() -> str:
    key_file = os.environ.get(KEY_FILE_VARIABLE)
    if not key_file:
        return f"There are no Google credentials. {SIGN_IN}."
    # The value is not shown either: people paste the key itself into the variable.
    if not os.path.isfile(key_file):  # noqa: PTH113 (Path.is_file raises for a name that is too long)
        return f"{KEY_FILE_VARIABLE} names no file. Set it to the path of a key file, or unset it."
    return f"{key_file}, named by {KEY_FILE_VARIABLE}, is not a readable Google key file. {SIGN_IN}."


def passing(error: BaseException) -> Passing | None:
    """None unless the same call may succeed later."""
    if isinstance(error, GoogleAPICallError):
        # BigQuery throttles with 403.
        reasons = [detail.get("reason") for detail in error.errors if isinstance(detail, dict)]
        is_throttled = error.code == 429 or "rateLimitExceeded" in reasons
        wait = retry_after(getattr(error.response, "headers", {}))
        return Passing(is_throttled, wait) if is_throttled or error.code in _TRANSIENT_STATUSES else None
    is_retryable = isinstance(error, GoogleAuthError) and error.retryable
    return Passing() if is_retryable or isinstance(error, _BROKEN_CONNECTION + _TRUNCATED_ANSWER) else None


def error_info(error: Exception) -> dict[str, Any]:
    """Google's ErrorInfo: the `reason`, and `metadata` such as the `consumer`."""
    details = error.details if isinstance(error, GoogleAPICallError) else ()
    return next((detail for detail in details if isinstance(detail, dict) and "reason" in detail), {})


def quota_project_remedy(error: Exception, service: str, project: str) -> str | None:
    """Some refusals are about the project that the call is counted against, which need not be `project`."""
    match error_info(error):
        case {"metadata": {"consumer": str(consumer)}}:
            project = consumer.removeprefix("projects/")
        case {"reason": "USER_PROJECT_DENIED"}:
            project = "the quota project"
    another = "or choose another quota project with `gcloud auth application-default set-quota-project`"
    match error_info(error).get("reason"):
        case "SERVICE_DISABLED":
            return f"Enable {service} in {project}, {another}."
        case "USER_PROJECT_DENIED":
            grant = "serviceusage.services.use (roles/serviceusage.serviceUsageConsumer)"
            return f"Grant {grant} on {project}, {another}."
    if (fault := passing(error)) and fault.throttled:
        return f"A quota of {service} in {project} is used up. Try later, or raise it."
    return None


class Responses:
    """Gives the raw response of a client's call, for what the client drops, copies or chokes on."""

    def __init__(self, session: requests.Session) -> None:
        self._last = threading.local()
        session.hooks["response"].append(lambda response, **_: setattr(self._last, "response", response))

    def of(self, send: Callable[[], _T]) -> tuple[_T, requests.Response]:
        self._last.response = None
        try:
            return send(), self._last.response
        # The clients trip over an error in another shape than Google's, such as a gateway's.
        except (AttributeError, TypeError):
            if (response := self._last.response) is None or response.ok:
                raise
            message = f"GET {response.url}: {response.text}"
            raise from_http_status(response.status_code, message, response=response) from None  # type: ignore[no-untyped-call]


def concurrently(calls: Calls, read: Callable[[_K], _T], keys: Iterable[_K]) -> dict[_K, _T]:
    """An error or an interruption waits for no call under way, and ends all of the client's calls."""
    pool = ThreadPoolExecutor(CONCURRENCY)
    try:
        futures = {key: pool.submit(read, key) for key in dict.fromkeys(keys)}
        for future in as_completed(futures.values()):
            future.result()
    except BaseException:
        calls.give_up(OutageError("Reading from Google Cloud was interrupted. Run again."))
        raise
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return {key: future.result() for key, future in futures.items()}
