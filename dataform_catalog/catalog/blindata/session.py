"""Signed calls to one tenant."""

import json
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote, urlencode, urlsplit

from dataform_catalog.catalog.blindata.auth import credentials, header_value, masked
from dataform_catalog.catalog.blindata.transport import Reply, Transport
from dataform_catalog.catalog.blindata.wire import PREFIX, RESOURCES, Json
from dataform_catalog.config import Blindata
from dataform_catalog.errors import SyncError
from dataform_catalog.patience import Patience

Query = Mapping[str, str | int]

MAX_TOKENS_PER_CALL = 5


class Content(NamedTuple):
    data: bytes
    type: str


def as_json(body: Json) -> Content:
    return Content(json.dumps(body).encode(), "application/json")


class Session:
    def __init__(self, settings: Blindata, patience: Patience) -> None:
        self.settings = settings
        self.transport = Transport(settings.concurrency, patience)
        self.credentials = credentials(settings, self.transport)
        self.host = settings.url.removesuffix(PREFIX)
        self._headers = {
            "Accept": "application/json",
            "Accept-Encoding": "gzip",
            "User-Agent": "dataform-catalog",
            "X-BD-Tenant": header_value(settings.tenant, "blindata.tenant"),
        }
        self._was_accepted = False

    def path(self, kind: type, uuid: str | None = None) -> str:
        route = PREFIX + str(getattr(self.settings.routes, RESOURCES[kind].route))
        return route if uuid is None else f"{route}/{quote(uuid, safe='')}"

    def get(self, path: str, query: Query | None = None) -> Reply:
        target = f"{path}?{urlencode(query, errors='replace')}" if query else path
        return self.transport.retrying(lambda: self.once("GET", target))

    def once(self, method: str, path: str, content: Content | None = None) -> Reply:
        """One try, with a new token if the old one has expired. It may raise `PassingError`."""
        headers = self._headers | ({"Content-Type": content.type} if content else {})
        signature, tokens = None, 0
        while True:
            signature, tokens = self.credentials.headers(refused=signature), tokens + 1
            reply = self.transport.send(
                method, self.host + path, headers | signature, content and content.data
            )
            if reply.status != 401:
                self._was_accepted = True
                return reply
            if not self.credentials.expires or tokens >= (MAX_TOKENS_PER_CALL if self._was_accepted else 2):
                refusal = f"Blindata refused the credentials ({self.describe(reply)})."
                self.transport.give_up(SyncError(f"{refusal} {self.credentials.remedy}"))

    def describe(self, reply: Reply) -> str:
        """What the server answered, without any secret."""
        if reply.location and not reply.ok:
            target = urlsplit(reply.location)
            detail = f"a redirect to {target.scheme}://{target.hostname}" if target.hostname else "a redirect"
        elif isinstance(reply.body, dict):
            detail = str(reply.body.get("message") or reply.body.get("error") or "")
        else:
            detail = "not JSON" if reply.ok and reply.body is None else ""
        return masked(f"{reply.status}: {detail}" if detail else str(reply.status), self.credentials.secrets)

    def close(self) -> None:
        self.transport.close()
