"""What the Dataform and BigQuery clients share: credentials, endpoints and retries."""

import functools
import ipaddress
import json
import os
import random
import time
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar
from urllib.parse import urlsplit

import google.auth
import requests
from google.api_core.exceptions import GoogleAPICallError
from google.api_core.retry import Retry
from google.auth.credentials import AnonymousCredentials, Credentials
from google.auth.exceptions import GoogleAuthError, TransportError
from google.protobuf.json_format import ParseError
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry as HttpRetry

from dataform_catalog.errors import InputError, SyncError
from dataform_catalog.patience import Patience

KEY_FILE_VARIABLE = "GOOGLE_APPLICATION_CREDENTIALS"
SIGN_IN = (
    f"Run `gcloud auth application-default login`, or set {KEY_FILE_VARIABLE} to a service account's key file"
)

_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
_TRANSIENT_STATUSES = frozenset({408, 429, 500, 502, 503, 504})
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

_P = ParamSpec("_P")
_R = TypeVar("_R")


def _is_loopback(endpoint: str) -> bool:
    try:
        host = urlsplit(endpoint if "://" in endpoint else f"//{endpoint}").hostname
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def api_endpoint(endpoint: str | None) -> str | None:
    """The endpoint as a URL, or None for Google's own. Without a scheme, loopback means plain HTTP."""
    if endpoint is None:
        return None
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


def is_transient(error: BaseException) -> bool:
    """Whether the same call may succeed later."""
    if isinstance(error, GoogleAPICallError):
        # BigQuery throttles with 403.
        reasons = [detail.get("reason") for detail in error.errors if isinstance(detail, dict)]
        return error.code in _TRANSIENT_STATUSES or "rateLimitExceeded" in reasons
    if isinstance(error, _BROKEN_CONNECTION + _TRUNCATED_ANSWER):
        return True
    return isinstance(error, GoogleAuthError) and bool(error.retryable)


def retry(patience: Patience) -> Retry:
    """For a client's `retry=`, or as a decorator. Once spent it raises the last error, not `RetryError`."""
    return _CountedRetry(patience)


class _CountedRetry(Retry):
    """Google's own policy is bounded by time alone and ignores Retry-After."""

    def __init__(self, patience: Patience) -> None:
        super().__init__(predicate=is_transient)
        self._patience = patience

    def __call__(
        self, func: Callable[_P, _R], on_error: Callable[[Exception], Any] | None = None
    ) -> Callable[_P, _R]:
        @functools.wraps(func)
        def patiently(*args: _P.args, **kwargs: _P.kwargs) -> _R:
            for attempt in range(self._patience.attempts - 1):
                try:
                    return func(*args, **kwargs)
                except Exception as error:
                    if not is_transient(error):
                        raise
                    if on_error:
                        on_error(error)
                    # Jitter keeps concurrent calls from coming back together.
                    backoff = self._patience.backoff * 2**attempt * random.uniform(1, 1.25)
                    time.sleep(min(max(backoff, _asked_wait(error)), self._patience.max_wait))
            return func(*args, **kwargs)

        return patiently


def _asked_wait(error: Exception) -> float:
    headers = getattr(getattr(error, "response", None), "headers", {})
    try:
        return HttpRetry().parse_retry_after(headers.get("Retry-After", "0"))
    except InvalidHeader:
        return 0
