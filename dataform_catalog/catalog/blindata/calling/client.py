"""Signed calls to one tenant."""

import json
from collections.abc import Callable, Mapping
from itertools import count
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote, urlencode, urlsplit

from dataform_catalog.calls import Pace
from dataform_catalog.catalog.blindata.attributes import AttributeNames
from dataform_catalog.catalog.blindata.calling.auth import credentials, header_value, masked
from dataform_catalog.catalog.blindata.calling.transport import (
    Digest,
    PassingError,
    Reply,
    Transport,
    outage,
    whole,
)
from dataform_catalog.catalog.blindata.wire import ONE_ROW, PREFIX, RESOURCES, STABLE_ORDER, Json
from dataform_catalog.catalog.objects import System
from dataform_catalog.config import Blindata
from dataform_catalog.errors import SyncError
from dataform_catalog.patience import Patience

T = TypeVar("T")
Query = Mapping[str, str | int]

MAX_TOKENS_PER_CALL = 5
FAILURES_IN_AN_OUTAGE = 50
"""Objects in a row that get 500 from a server that still answers other calls."""
FEW_TRIES = 3
"""Once a server is known to refuse with 500. The long waits would add up over many objects."""


class RefusedError(Exception):
    """It concerns one object. Its text is the reason."""

    def __init__(self, reason: str, status: int | None = None) -> None:
        super().__init__(reason)
        self.status = status


class Content(NamedTuple):
    data: bytes
    type: str


class Copy(NamedTuple):
    """A stored object, whole."""

    raw: Json
    etag: str | None


class Client:
    """Bodies pass through it by the attribute names of `wire.py`, whatever the tenant calls them."""

    def __init__(
        self,
        settings: Blindata,
        patience: Patience,
        pace: Pace | None = None,
        unsortable: set[type] | None = None,
    ) -> None:
        self.settings = settings
        self.unsortable = set() if unsortable is None else unsortable
        """The kinds that the tenant lists, but not in the order of their uuids."""
        self.names = AttributeNames(settings.attributes)
        self.transport = Transport(settings.concurrency, patience, pace or Pace())
        self.credentials = credentials(settings, self.transport)
        self.host = settings.url.removesuffix(PREFIX)
        self._headers = {
            "Accept": "application/json",
            "Accept-Encoding": "gzip",
            "User-Agent": "dataform-catalog",
            "X-BD-Tenant": header_value(settings.tenant, "blindata.tenant"),
        }
        self._was_accepted = False
        self._refuses_with_500 = False
        self._failures_in_a_row = 0

    def path(self, kind: type, uuid: str | None = None) -> str:
        route = PREFIX + str(getattr(self.settings.routes, RESOURCES[kind].route))
        return route if uuid is None else f"{route}/{quote(uuid, safe='')}"

    def get(self, path: str, query: Query | None = None) -> Reply:
        return self.transport.retrying(lambda: self.once("GET", _target(path, query)))

    def page(self, kind: type, query: Query) -> Reply:
        return self.transport.retrying(lambda: self._page(kind, query, whole))

    def sorted_page(self, kind: type, query: Query, read_row: Digest = whole) -> Reply:
        """Unsorted if the tenant refuses the order. Spring does so with a 400, or with a lasting 500."""
        failures = count(1)

        def attempt() -> Reply:
            try:
                if kind not in self.unsortable:
                    reply = self._page(kind, {**query, **STABLE_ORDER}, read_row)
                    if reply.status != 400:
                        return reply
            except PassingError as error:
                if error.status != 500 or next(failures) < FEW_TRIES:
                    raise
            reply = self._page(kind, query, read_row)
            if reply.ok:
                self.unsortable.add(kind)
            return reply

        return self.transport.retrying(attempt)

    def _page(self, kind: type, query: Query, read_row: Digest) -> Reply:
        def digest(body: Any) -> Any:
            if isinstance(body, dict) and isinstance(body.get("content"), list):
                body["content"] = list(map(read_row, self.names.received(kind, body["content"])))
            return body

        return self.once("GET", _target(self.path(kind), self.names.query(kind, query)), digest=digest)

    def copy(self, kind: type, uuid: str) -> Copy | None:
        """One try. None if it is gone, which a refusal does not prove."""
        reply = self.once("GET", self.path(kind, uuid))
        if reply.status in (404, 410):
            return None
        if reply.status == 403:
            raise self.refused(reply)
        raw = self.names.received(kind, reply.body)
        if not (reply.ok and isinstance(raw, dict) and raw.get("uuid") == uuid):
            raise SyncError(
                f"GET {self.path(kind, uuid)} did not give that object: it answered "
                f"{self.describe(reply)}. Run `dataform-catalog doctor` to check the routes."
            )
        return Copy(raw, reply.headers.get("ETag"))

    def read(self, kind: type, uuid: str) -> Json | None:
        """The object's JSON, with retries. It may raise `RefusedError`."""
        copy = self.for_one_object(lambda: self.copy(kind, uuid))
        return copy.raw if copy else None

    def content(self, kind: type, body: Json) -> Content:
        return Content(json.dumps(self.names.sent(kind, body)).encode(), "application/json")

    def once(
        self,
        method: str,
        path: str,
        content: Content | None = None,
        etag: str | None = None,
        digest: Digest = whole,
    ) -> Reply:
        """One try, with a new token if the old one has expired. It may raise `PassingError`."""
        headers = self._headers | ({"Content-Type": content.type} if content else {})
        if etag and not etag.startswith("W/"):  # A weak one never matches.
            headers["If-Match"] = etag
        signature, tokens = None, 0
        while True:
            signature, tokens = self.credentials.headers(refused=signature), tokens + 1
            reply = self.transport.send(
                method, self.host + path, headers | signature, content and content.data, digest
            )
            if reply.status != 401:
                self._was_accepted = True
                return reply
            if not self.credentials.expires or tokens >= (MAX_TOKENS_PER_CALL if self._was_accepted else 2):
                refusal = f"Blindata refused the credentials ({self.describe(reply)})."
                self.transport.give_up(SyncError(f"{refusal} {self.credentials.remedy}"))

    def for_one_object(self, attempt: Callable[[], T], task: str = "") -> T:
        """Retries. A lasting 500 is a refusal while other calls are served: a database rejects values so."""

        def is_spent(error: BaseException, tries: int) -> bool:
            return self._refuses_with_500 and tries >= FEW_TRIES and getattr(error, "status", None) == 500

        try:
            answer = self.transport.calls.retrying(attempt, is_spent)
        except PassingError as error:
            self._failures_in_a_row += 1
            if not error.reply or error.status != 500 or self._failures_in_a_row >= FAILURES_IN_AN_OUTAGE:
                self.transport.give_up(outage(error, task))
            self.get(self.path(System), ONE_ROW)
            self._refuses_with_500 = True
            raise self.refused(error.reply) from None
        self._failures_in_a_row = 0
        return answer

    def refused(self, reply: Reply) -> RefusedError:
        return RefusedError(f"Blindata answered {self.describe(reply)}", reply.status)

    def describe(self, reply: Reply) -> str:
        """What the server answered, without any secret."""
        if "Location" in reply.headers and not reply.ok:
            target = urlsplit(reply.headers["Location"])
            detail = f"a redirect to {target.scheme}://{target.hostname}" if target.hostname else "a redirect"
        elif isinstance(reply.body, dict):
            detail = str(reply.body.get("message") or reply.body.get("error") or "")
        else:
            detail = "not JSON" if reply.ok and reply.body is None else ""
        return masked(f"{reply.status}: {detail}" if detail else str(reply.status), self.credentials.secrets)

    def close(self) -> None:
        self.transport.close()


def _target(path: str, query: Query | None) -> str:
    return f"{path}?{urlencode(query, errors='replace')}" if query else path
