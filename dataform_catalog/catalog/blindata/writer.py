"""Creating, updating and removing one object, safely under retries and other writers."""

from collections.abc import Callable
from typing import Any

from dataform_catalog.catalog.blindata.directory import Directory, identity
from dataform_catalog.catalog.blindata.encode import new_body, updated_body
from dataform_catalog.catalog.blindata.finder import Finder
from dataform_catalog.catalog.blindata.routes import route_remedy
from dataform_catalog.catalog.blindata.session import Session, as_json
from dataform_catalog.catalog.blindata.transport import PassingError, Reply
from dataform_catalog.catalog.merge import fill, merge
from dataform_catalog.catalog.objects import CatalogObject, Check
from dataform_catalog.catalog.protocol import Change
from dataform_catalog.catalog.rules import GONE, Reference, missing, parents
from dataform_catalog.errors import OutageError, SyncError

UNREADABLE = f"{GONE}, or a team rule hides it"


def refusal(session: Session, kind: type, method: str, reply: Reply) -> str | None:
    """Why a write was refused, or None if it was made. An answer that concerns every write is raised."""
    if reply.ok and (isinstance(reply.body, dict) or method == "DELETE" or reply.status in (201, 204)):
        return None
    if reply.status < 400 or reply.status in (405, 501):
        raise SyncError(
            f"Blindata does not take {method} at {session.path(kind)} (it answered "
            f"{session.describe(reply)}). {route_remedy(kind, None)}"
        )
    return f"Blindata answered {session.describe(reply)}"


class Writer:
    def __init__(self, session: Session, directory: Directory, finder: Finder) -> None:
        self._session = session
        self._directory = directory
        self._finder = finder

    def prepare(self, changes: list[Change]) -> None:
        """Looks up together the uuids that these changes need and no earlier call has shown."""
        stored = [change.before for change in changes if change.before]
        self._finder.identify(
            needed
            for change in changes
            for needed in (*_new_parents(change), *([identity(change.before)] if change.before else []))
        )
        unknown = (obj for obj in stored if identity(obj) not in self._directory.uuids)
        for suite in {obj.suite for obj in unknown if isinstance(obj, Check)}:
            self._finder.checks(suite, whole=False)

    def settle(self, change: Change) -> str | None:
        """Makes the change, or says why it was refused."""
        try:
            return self._settle(change)
        except OutageError as error:
            # A server may answer 500 to one object only, such as one with a value that is too long.
            subject = f"{change.operation} the {change.subject.kind} {change.subject.key}"
            raise OutageError(f"{error} It was asked to {subject}.") from None

    def _settle(self, change: Change) -> str | None:
        before, after = change.before, change.after
        for parent in _new_parents(change):
            if parent not in self._directory.uuids:
                return f"{missing(parent)}, or a team rule hides it"
        if before is None:
            return self._create(change.subject)
        uuid = self._directory.uuids.get(identity(before))
        if after is None:
            return uuid and self._remove(before, uuid)
        return self._update(before, uuid, lambda stored: merge(stored, before, after)) if uuid else UNREADABLE

    def _create(self, obj: CatalogObject) -> str | None:
        def complete(uuid: str) -> str | None:
            return self._update(obj, uuid, lambda stored: fill(stored, obj))

        known = self._directory.uuids.get(identity(obj))
        if known and (outcome := complete(known)) != UNREADABLE:
            return outcome
        reply = self._post(obj)
        if isinstance(reply, str):
            return complete(reply)
        refused = refusal(self._session, type(obj), "POST", reply)
        if not refused and isinstance(reply.body, dict) and isinstance(reply.body.get("uuid"), str):
            self._directory.remember(obj, reply.body["uuid"])
        # How a taken key is answered is not published.
        if reply.status in (400, 409) and (uuid := self._finder.look_up(obj)):
            return complete(uuid)
        return refused

    def _post(self, obj: CatalogObject) -> Reply | str:
        """The answer, or the object's uuid if a try that got no answer turns out to have stored it."""
        path, content = self._session.path(type(obj)), as_json(new_body(obj, self._directory))
        may_exist = False

        def attempt() -> Reply | str:
            nonlocal may_exist
            if may_exist and (uuid := self._finder.look_up(obj)):
                return uuid
            try:
                return self._session.once("POST", path, content)
            except PassingError as error:
                may_exist = may_exist or not error.unserved
                raise

        return self._session.transport.retrying(attempt)

    def _update(self, obj: CatalogObject, uuid: str, change: Callable[[Any], CatalogObject]) -> str | None:
        kind, reader = type(obj), self._finder.reader

        # Each try reads again, so that a retry does not undo what someone wrote while it waited.
        def attempt() -> str | None:
            raw = reader.raw(kind, uuid)
            stored = raw and reader.decode(kind, raw)
            if not raw or not stored or stored.key != obj.key:
                self._directory.forget(obj)
                return UNREADABLE
            if (merged := change(stored)) == stored:
                return None
            content = as_json(updated_body(raw, stored, merged, self._directory))
            reply = self._session.once("PUT", self._session.path(kind, uuid), content)
            if reply.ok and identity(merged) != identity(obj):
                self._directory.forget(obj)
                self._directory.remember(merged, uuid)
            return refusal(self._session, kind, "PUT", reply)

        return self._session.transport.retrying(attempt)

    def _remove(self, obj: CatalogObject, uuid: str) -> str | None:
        path = self._session.path(type(obj), uuid)
        reply = self._session.transport.retrying(lambda: self._session.once("DELETE", path))
        refused = None if reply.status in (404, 410) else refusal(self._session, type(obj), "DELETE", reply)
        if not refused:
            self._directory.forget(obj)
        return refused


def _new_parents(change: Change) -> list[Reference]:
    """The parents whose uuids the change has to send."""
    if change.after is None:
        return []
    if change.before is None:
        return list(parents(change.after))
    old, new = list(parents(change.before)), list(parents(change.after))
    if isinstance(change.after, Check):  # Its links change one by one; a flow's end is sent whole.
        return [parent for parent in new if parent not in old]
    return [] if old == new else new
