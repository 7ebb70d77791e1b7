"""HTTP calls with timeouts, bounded retries, and no more calls once one has failed for good."""

import json
import random
import ssl
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NoReturn, TypeVar
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter
from urllib3 import BaseHTTPResponse, exceptions
from urllib3.util import Retry

from dataform_catalog.errors import OutageError, SyncError
from dataform_catalog.patience import Patience

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    body: Any
    """None unless it is JSON."""
    location: str = ""

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300


class PassingError(Exception):
    """A failure that the next try may not meet. Its text holds no secret."""

    def __init__(self, url: str, cause: str, retry_after: float = 0, unserved: bool = False) -> None:
        super().__init__(f"{urlsplit(url).netloc} {cause}")
        self.retry_after = retry_after
        self.unserved = unserved
        """True if the server surely did not act on the call."""


class Transport:
    """requests sets up each host's connection pool, with the environment's proxy and CA bundle, just once.

    Calls then go straight to the pool. That saves CPU, which is what slows a first sync, and it means that
    no redirect is followed with a secret and no `.netrc` replaces a token.
    """

    def __init__(self, connections: int, patience: Patience) -> None:
        self.patience = patience
        self._adapter = HTTPAdapter(pool_maxsize=connections + 1)
        self._pools: dict[str, tuple[Any, bool]] = {}
        self._failure: SyncError | None = None
        self._failed = threading.Event()

    def send(self, method: str, url: str, headers: Mapping[str, str], body: bytes | None) -> Reply:
        """One try."""
        if self._failure is not None:
            raise type(self._failure)(*self._failure.args)
        scheme, host, path, query, _ = urlsplit(url)
        try:
            pool, wants_whole_url = self._pool(f"{scheme}://{host}/")
            response = pool.urlopen(
                method,
                url if wants_whole_url else f"{path or '/'}{'?' if query else ''}{query}",
                body,
                headers,
                retries=False,
                redirect=False,
                assert_same_host=False,
                timeout=self.patience.timeout,
            )
        except (OSError, ValueError, exceptions.HTTPError) as error:
            # The error's own text can hold a proxy's password.
            raise _explained(url, error) from None
        return _reply(url, response)

    def retrying(self, attempt: Callable[[], T]) -> T:
        patience, tries = self.patience, 0
        deadline = time.monotonic() + patience.attempts * patience.timeout + patience.max_wait
        while True:
            try:
                return attempt()
            except PassingError as error:
                backoff = patience.backoff * 2**tries * random.uniform(1, 1.25)
                wait = min(max(backoff, error.retry_after), patience.max_wait)
                tries += 1
                if tries >= patience.attempts or time.monotonic() + wait > deadline:
                    self.give_up(
                        OutageError(
                            f"Blindata is not available: {error}, on the last of {tries} tries. Check "
                            "blindata.url and the network, or run again later to finish the sync."
                        )
                    )
            self._failed.wait(wait)

    def give_up(self, failure: SyncError) -> NoReturn:
        """Fails this call and, at once, every later one."""
        self._failure = self._failure or failure
        self._failed.set()
        raise failure from None

    def close(self) -> None:
        for pool, _ in self._pools.values():
            pool.close()

    def _pool(self, origin: str) -> tuple[Any, bool]:
        """The host's pool, and whether it leads to a proxy that must be told whole URLs."""
        if origin not in self._pools:
            with requests.Session() as session:
                environment = session.merge_environment_settings(origin, {}, None, None, None)
            verify, proxies = environment["verify"], environment["proxies"]
            request = requests.Request("GET", origin).prepare()
            pool = self._adapter.get_connection_with_tls_context(request, verify, proxies)
            self._adapter.cert_verify(pool, origin, verify, None)  # type: ignore[no-untyped-call]
            self._pools[origin] = pool, self._adapter.request_url(request, proxies) != "/"
        return self._pools[origin]


def _reply(url: str, response: BaseHTTPResponse) -> Reply:
    status, content = response.status, response.data
    if status in (408, 429) or (status >= 500 and status != 501):
        retry_after = 0.0
        with suppress(exceptions.InvalidHeader):
            retry_after = Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
        raise PassingError(url, f"answered {status}", retry_after, unserved=status == 429)
    try:
        body = json.loads(content)
    except (ValueError, RecursionError):
        if status < 300 and content.lstrip().startswith((b"{", b"[")):
            raise PassingError(url, "sent an answer that was cut short") from None
        body = None
    return Reply(status, body, response.headers.get("Location", ""))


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
    if isinstance(error, ValueError) or not isinstance(error, exceptions.HTTPError):
        return SyncError(
            f"Cannot call {host}. Check that URL, and the proxy and certificate file that "
            "HTTPS_PROXY and REQUESTS_CA_BUNDLE name."
        )
    if isinstance(error, exceptions.ReadTimeoutError):
        return PassingError(url, "did not answer in time")
    if isinstance(error, exceptions.ProxyError):
        return PassingError(url, "could not be reached through the proxy")
    return PassingError(url, "could not be reached, or cut the connection")
