"""Whether a route is there, and what to tell the user when it is not."""

from collections.abc import Sequence

from dataform_catalog.catalog.blindata.calling.client import Client
from dataform_catalog.catalog.blindata.calling.transport import Reply
from dataform_catalog.catalog.blindata.wire import ONE_ROW, PREFIX, RESOURCES
from dataform_catalog.catalog.objects import System
from dataform_catalog.errors import SyncError


def is_page(reply: Reply) -> bool:
    # An empty `content` may be left out, as any empty value may.
    return (
        reply.ok
        and isinstance(reply.body, dict)
        and isinstance(reply.body.get("totalElements"), int)
        and isinstance(reply.body.get("content") or [], list)
    )


def unlistable(client: Client, kind: type, reply: Reply, documented: Sequence[str] = ()) -> SyncError:
    """The error for a list that answered with something other than a page."""
    label, answer = RESOURCES[kind].label, f"GET {client.path(kind)} answered {client.describe(reply)}"
    if reply.status == 403:
        return SyncError(
            f"Blindata does not let this user read {label} ({answer}). Give it that permission, and "
            "check blindata.tenant and the credentials."
        )
    if kind is System:
        return SyncError(
            f"{client.host} does not answer as Blindata's API does ({answer}). Set blindata.url to the "
            "address of your instance, such as https://app.blindata.io."
        )
    spellings = (s for s in (*RESOURCES[kind].spellings, *documented) if PREFIX + s != client.path(kind))
    found = next((s for s in spellings if is_page(client.get(PREFIX + s, ONE_ROW))), None)
    return SyncError(f"Blindata has no route for {label} here ({answer}). {route_remedy(kind, found)}")


def was_written(method: str, reply: Reply) -> bool:
    # The web application may answer any path with 200 and a page.
    return reply.ok and (isinstance(reply.body, dict) or method == "DELETE" or reply.status in (201, 204))


def check_written(client: Client, kind: type, method: str, reply: Reply) -> None:
    """Raises `RefusedError` for a write that was refused, and `SyncError` if that concerns every write."""
    if was_written(method, reply):
        return
    if reply.status < 400 or reply.status in (405, 501):
        raise SyncError(
            f"Blindata does not take {method} at {client.path(kind)} (it answered "
            f"{client.describe(reply)}). {route_remedy(kind, None)}"
        )
    raise client.refused(reply)


def route_remedy(kind: type, found: str | None) -> str:
    setting = RESOURCES[kind].setting
    if found:
        return f"It is at {found}. Add this line under blindata.routes: `{setting}: {found}`"
    return (
        f"Find the path in your instance's API Docs and set it as blindata.routes.{setting}; "
        "`dataform-catalog doctor` names it if the instance publishes an OpenAPI document."
    )
