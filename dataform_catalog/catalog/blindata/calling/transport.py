"""HTTP calls over requests, and no more of them once one has failed for good."""

import json
import ssl
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, NoReturn, TypeVar
from urllib.parse import urlsplit

import requests
from pydantic_core import from_json
from requests.adapters import HTTPAdapter

from dataform_catalog.calls import Calls, Pace, Passing, retry_after
from dataform_catalog.errors import OutageError, SyncError
from dataform_catalog.patience import Patience

T = TypeVar("T")
Digest = Callable[[Any], Any]
"""Reduces a large body to what is needed of it."""

GRACE_SECONDS = 3
"""How long the calls under way may still take after a failure or a signal."""
_CHUNK_BYTES = 2**20


def whole(body: Any) -> Any:
    return body


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    body: Any
    """None unless it is JSON."""
    headers: Mapping[str, str]

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300


class PassingError(Exception):
    """A failure that the next try may not meet. Its text holds no secret."""

    def __init__(self, url: str, cause: str, reply: Reply | None = None) -> None:
        super().__init__(f"{urlsplit(url).netloc} {cause}")
        self.reply = reply
        self.status = reply.status if reply else None

    @property
    def is_unanswered(self) -> bool:
        """Nothing came from Blindata itself: a gateway only says that it heard nothing either."""
        return self.status in (None, 502, 504)


class Transport:
    def __init__(self, connections: int, patience: Patience, pace: Pace) -> None:
        self.calls = Calls(patience, _passing, pace)
        self._parsing = threading.Lock()
        """A parsed page is many times its size, so only one is held at a time."""
        self._http = HTTPAdapter(pool_maxsize=connections + 1)
        """Unlike a session, it reads no `.netrc`, keeps no cookie and follows no redirect with a secret."""
        self._environment = cache(_environment)  # Reading it takes longer than a call.

    def send(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None, digest: Digest = whole
    ) -> Reply:
        """One try. A call that was sent and got no answer always raises `PassingError`."""
        was_sent = False

        def exchange() -> tuple[requests.Response, bytes]:
            nonlocal was_sent
            was_sent = True
            response, content = self._exchange(method, url, headers, body)
            _raise_passing(url, response, content)
            return response, content

        try:
            response, content = self.calls.bounded(exchange)
        except (OSError, ValueError) as error:
            # The error's own text can hold a proxy's password.
            raise _explained(url, error) from None
        except SyncError:
            if was_sent:
                raise PassingError(url, "had not answered yet") from None
            raise
        with self._parsing:
            return Reply(response.status_code, digest(_parse(url, response, content)), response.headers)

    def retrying(self, attempt: Callable[[], T]) -> T:
        try:
            return self.calls.retrying(attempt)
        except PassingError as error:
            self.give_up(outage(error))

    def stop(self, failure: SyncError) -> None:
        """Fails every later call at once."""
        self.calls.give_up(failure, GRACE_SECONDS)

    def give_up(self, failure: SyncError) -> NoReturn:
        self.stop(failure)
        raise self.calls.failure or failure from None

    def close(self) -> None:
        self._http.close()

    def _exchange(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None
    ) -> tuple[requests.Response, bytes]:
        # The URL and the body are encoded already. `prepare` would spend a fifth of the call's CPU on them.
        request = requests.PreparedRequest()
        request.method, request.url, request.body = method, url, body
        request.prepare_headers(headers)
        request.prepare_content_length(body)
        scheme, host, *_ = urlsplit(url)
        timeout = self.calls.patience.timeout
        deadline = time.monotonic() + timeout
        settings = self._environment(f"{scheme}://{host}/")
        with self._http.send(request, timeout=timeout, **settings) as response:
            chunks = []
            for chunk in response.iter_content(_CHUNK_BYTES):
                chunks.append(chunk)
                if time.monotonic() > deadline:  # Nobody waits for it any more, and it may never end.
                    raise TimeoutError
        return response, b"".join(chunks)


def _environment(origin: str) -> Mapping[str, Any]:
    """The proxy and the CA bundle for a host."""
    with requests.Session() as session:
        return session.merge_environment_settings(origin, {}, True, None, None)


def outage(error: PassingError, task: str = "") -> OutageError:
    cause = f"{error}, when asked to {task}," if task else str(error)
    if error.status == 429:
        return OutageError(
            f"Blindata's rate limit lets no call through: {cause} on every try. "
            "Run again later to finish the sync, or have this user's limit raised."
        )
    return OutageError(
        f"Blindata is not available: {cause} on the last of several tries. "
        "Check blindata.url and the network, or run again later to finish the sync."
    )


def _passing(error: BaseException) -> Passing | None:
    if not isinstance(error, PassingError):
        return None
    return Passing(error.status == 429, retry_after(error.reply.headers) if error.reply else None)


def _raise_passing(url: str, response: requests.Response, content: bytes) -> None:
    status = response.status_code
    if status in (408, 429) or (status >= 500 and status != 501):
        raise PassingError(
            url, f"answered {status}", Reply(status, _parse(url, response, content), response.headers)
        )


def _parse(url: str, response: requests.Response, content: bytes) -> Any:
    with suppress(ValueError):
        return from_json(content)  # It shares repeated strings, of which a page is mostly made.
    try:
        return json.loads(content)  # It also reads half an emoji, as Java leaves when it cuts a text.
    except (ValueError, RecursionError):
        if response.status_code < 300 and content.lstrip().startswith((b"{", b"[")):
            raise PassingError(url, "sent an answer that was cut short") from None
        return None


def _explained(url: str, error: Exception) -> Exception:
    host = urlsplit(url).netloc
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, ssl.SSLCertVerificationError):
        cause = cause.__context__
    if cause is not None:
        return SyncError(
            f"The TLS certificate of {host} is not trusted: {cause.verify_message}. Check the URL. "
            "If your network has its own certificate authority, name its file in REQUESTS_CA_BUNDLE."
        )
    if isinstance(error, TimeoutError | requests.Timeout):
        return PassingError(url, "did not answer in time")
    if isinstance(error, ValueError) or not isinstance(error, requests.RequestException):
        return SyncError(
            f"Cannot call {host}. Check that URL, and the proxy and certificate file that "
            "HTTPS_PROXY and REQUESTS_CA_BUNDLE name."
        )
    if isinstance(error, requests.exceptions.ProxyError):
        return PassingError(url, "could not be reached through the proxy")
    return PassingError(url, "could not be reached, or cut the connection")
