"""Signing in: an API key, or OAuth client credentials."""

import os
import threading
from urllib.parse import urlencode

from dataform_catalog.catalog.blindata.calling.transport import Reply, Transport
from dataform_catalog.config import Blindata, OAuth
from dataform_catalog.errors import InputError, SyncError

KEY_VARIABLE = "BLINDATA_API_KEY"
SECRET_VARIABLE = "BLINDATA_CLIENT_SECRET"

Headers = dict[str, str]


class ApiKey:
    expires = False

    def __init__(self, user: str) -> None:
        key = _secret(KEY_VARIABLE, "the key of the application user in blindata.user")
        self.secrets = [key]
        self.remedy = (
            f"Check blindata.user, blindata.tenant and {KEY_VARIABLE}. The user must be flagged as an "
            "application, and the tenant must have API keys enabled."
        )
        self._headers = {
            "X-BD-User": header_value(user, "blindata.user"),
            "X-BD-ApiKey": header_value(key, KEY_VARIABLE),
        }

    def headers(self, refused: Headers | None = None) -> Headers:
        return self._headers


class ClientCredentials:
    expires = True

    def __init__(self, oauth: OAuth, transport: Transport) -> None:
        self.secrets = [_secret(SECRET_VARIABLE, "the secret of the client in blindata.oauth.clientId")]
        self.remedy = (
            "Check blindata.oauth.scope and blindata.tenant, and that the client is a user of the tenant. "
            "Blindata accepts only its own tokens and those of Microsoft Entra ID v2."
        )
        self._oauth = oauth
        self._transport = transport
        self._lock = threading.Lock()
        self._headers: Headers | None = None

    def headers(self, refused: Headers | None = None) -> Headers:
        """Threads that were refused the same token share one new token."""
        with self._lock:
            if self._headers is None or self._headers is refused:
                self._headers = {"Authorization": f"Bearer {self._new_token()}"}
            return self._headers

    def _new_token(self) -> str:
        reply = self._transport.retrying(self._ask)
        body = reply.body if isinstance(reply.body, dict) else {}
        token = body.get("access_token")
        if not (reply.ok and isinstance(token, str) and token and _fits_header(token)):
            cause = masked(f"{reply.status} {body.get('error') or ''}", self.secrets)
            self._transport.give_up(
                SyncError(
                    f"{self._oauth.token_url.partition('?')[0]} gave no token (it answered {cause}). Check "
                    f"tokenUrl, clientId and scope under blindata.oauth, and {SECRET_VARIABLE}."
                )
            )
        self.secrets.append(token)
        return token

    def _ask(self) -> Reply:
        form = {
            "grant_type": "client_credentials",
            "client_id": self._oauth.client_id,
            "client_secret": self.secrets[0],
            "scope": self._oauth.scope,
        }
        headers = {"Accept": "application/json", "Content-Type": "application/x-www-form-urlencoded"}
        return self._transport.send("POST", self._oauth.token_url, headers, urlencode(form).encode())


def credentials(settings: Blindata, transport: Transport) -> ApiKey | ClientCredentials:
    return ClientCredentials(settings.oauth, transport) if settings.oauth else ApiKey(settings.user or "")


def masked(text: str, secrets: list[str]) -> str:
    """A server's words, fit for a message: a server may echo what it was sent."""
    for secret in secrets:
        text = text.replace(secret, "***")
    return " ".join("".join(c if c.isprintable() else " " for c in text[:300]).split())


def header_value(value: str, source: str) -> str:
    if not _fits_header(value):
        raise InputError(f"{source} holds a line break or a character that is not ASCII. Copy it again.")
    return value


def _fits_header(value: str) -> bool:
    return value.isascii() and value.isprintable()


def _secret(variable: str, meaning: str) -> str:
    # A secret that was read from a file often ends in a line break.
    if not (secret := os.environ.get(variable, "").strip()):
        raise InputError(f"{variable} is not set. Set that environment variable to {meaning}.")
    return secret
