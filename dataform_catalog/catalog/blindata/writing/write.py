"""Creating, updating or removing one object, safely under retries and other writers."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

from dataform_catalog.catalog import oversize
from dataform_catalog.catalog.blindata import wire
from dataform_catalog.catalog.blindata.calling.client import Client, Content, Copy, RefusedError
from dataform_catalog.catalog.blindata.calling.routes import check_written, was_written
from dataform_catalog.catalog.blindata.calling.transport import PassingError, Reply
from dataform_catalog.catalog.blindata.directory import Directory
from dataform_catalog.catalog.blindata.encode import new_body, updated_body
from dataform_catalog.catalog.blindata.reading.finder import Finder
from dataform_catalog.catalog.blindata.wire import Json
from dataform_catalog.catalog.blindata.writing.proven import Proven
from dataform_catalog.catalog.merge import fill, merge
from dataform_catalog.catalog.objects import CatalogObject, Check, Entity, Field, Flow, System
from dataform_catalog.catalog.protocol import Change, OnReplacing
from dataform_catalog.catalog.rules import GONE, Reference, identity, missing, parents
from dataform_catalog.names import MAX_NAME_LENGTH

MAX_CONFLICTS = 4
_MAY_MEAN_TOO_LONG = (400, 409, 413, 422, 500)


class WriteState(Enum):
    NOTHING_STORED = auto()
    UNCONFIRMED = auto()
    STORED = auto()


class Sent(NamedTuple):
    """What a read-back compares with."""

    body: Json
    old: Json
    """Empty for a create."""


class GoneError(RefusedError):
    def __init__(self) -> None:
        super().__init__(GONE)


@dataclass
class Write:
    """The calls of one change. A refusal is raised as `RefusedError`."""

    change: Change
    """What is asked for, and after `make` what was left of it to fit."""
    client: Client
    directory: Directory
    finder: Finder
    proven: Proven
    on_replacing: OnReplacing
    state: WriteState = WriteState.NOTHING_STORED
    sent: Sent | None = None

    @property
    def is_new(self) -> bool:
        return self.sent is not None and not self.sent.old

    def make(self) -> None:
        """Tries again for as long as a refusal shows what to leave out."""
        try:
            self._make()
        except RefusedError as refused:
            if self._rejects_flow_properties(refused):
                self.proven.flows_in_lines = True
            elif shorter := _shortened(self.change, refused):
                self.change = shorter
            else:
                raise
            self.make()

    def take_back(self, flow: Flow, uuid: str) -> None:
        """Removes a flow that this write created, and that may not be recognizable."""
        reply = self.client.for_one_object(lambda: self.client.once("DELETE", self.client.path(Flow, uuid)))
        if reply.status not in (404, 410):
            check_written(self.client, Flow, "DELETE", reply)
        self.directory.forget(identity(flow))
        self.state = WriteState.NOTHING_STORED

    def _make(self) -> None:
        before, after = self.change.before, self.change.after
        for parent in new_parents(self.change):
            if not self.directory.uuid(parent):
                raise RefusedError(f"{missing(parent)}, or a team rule hides it")
        if before is None:
            return self._create(self.change.subject)
        uuid = self.directory.uuid(identity(before))
        if after is None:
            return self._remove(before, uuid) if uuid else None
        if uuid is None:
            raise RefusedError(f"{GONE}, or a team rule hides it")
        return self._update(before, uuid, lambda stored: merge(stored, before, after))

    def _rejects_flow_properties(self, refused: RefusedError) -> bool:
        """A server that does not ignore unknown keys names them in quotes."""
        return (
            isinstance(self.change.after, Flow)
            and not self.proven.flows_in_lines
            and refused.status == 400
            and f'"{self.client.names.theirs(Flow, wire.PROPERTIES)}"' in str(refused)
        )

    def _create(self, obj: CatalogObject) -> None:
        def complete(uuid: str) -> None:
            self._update(obj, uuid, lambda stored: fill(stored, obj))

        for other in self.directory.unreadable.copy().values():
            if _may_be_same(obj, other):
                raise RefusedError(
                    f"it may be the {other.kind} {other.key}, which Blindata lists but will not show"
                )
        if known := self.finder.seen(obj):
            with suppress(GoneError):
                return complete(known)
        try:
            twin = self._post(obj)
        except RefusedError as refused:
            # How a taken key is answered is not published.
            if refused.status not in (400, 409) or (twin := self.finder.look_up(obj)) is None:
                raise
        return complete(twin) if twin else None

    def _update(self, obj: CatalogObject, uuid: str, change: Callable[[Any], CatalogObject]) -> None:
        kind = type(obj)

        def put(copy: Copy, stored: CatalogObject) -> Reply | None:
            if (merged := change(stored)) == stored:
                if self.state is WriteState.UNCONFIRMED:
                    self.state = WriteState.STORED
                return None
            body = updated_body(copy.raw, stored, merged, self.directory, self.proven.flows_in_lines)
            self.on_replacing([Change(stored, merged, copy.raw)])
            self.sent = Sent(body, copy.raw)
            reply = self._send("PUT", kind, uuid, self.client.content(kind, body), copy.etag)
            if reply.ok:
                self.directory.forget(identity(stored))
                self.directory.remember(merged, uuid)
            return reply

        self._on_fresh_copy(obj, uuid, "PUT", put)

    def _remove(self, obj: CatalogObject, uuid: str) -> None:
        # A server may remove an entity's fields with it.
        fields = self.finder.fields([obj.key]) if isinstance(obj, Entity) else []
        along = [Change(field, None, self._whole(field)) for field in fields]

        def delete(copy: Copy, stored: CatalogObject) -> Reply | None:
            self.on_replacing([*along, Change(stored, None, copy.raw)])
            reply = self._send("DELETE", type(obj), uuid, etag=copy.etag)
            return None if reply.status in (404, 410) else reply

        with suppress(GoneError):
            self._on_fresh_copy(obj, uuid, "DELETE", delete)
        for removed in (obj, *fields):
            self.directory.forget(identity(removed))

    def _post(self, obj: CatalogObject) -> str | None:
        """The uuid of the object, if a try that failed turns out to have stored it or to have come second."""
        kind = type(obj)
        body = new_body(obj, self.change.whole, self.directory, self.proven.flows_in_lines)
        self.sent = Sent(body, {})
        may_exist = False

        def attempt() -> str | None:
            nonlocal may_exist
            if may_exist and (uuid := self.finder.look_up(obj)):
                self.state = WriteState.STORED
                return uuid
            may_exist = False
            try:
                reply = self._send("POST", kind, None, self.client.content(kind, body))
            except PassingError as error:
                may_exist = error.status != 429
                raise
            check_written(self.client, kind, "POST", reply)
            stored = self.client.names.received(kind, reply.body)
            if isinstance(stored, dict) and isinstance(stored.get("uuid"), str):
                self.directory.remember(obj, stored["uuid"])
            return None

        return self.client.for_one_object(attempt, f"create the {obj.kind} {obj.key}")

    def _on_fresh_copy(
        self, obj: CatalogObject, uuid: str, method: str, write: Callable[[Copy, CatalogObject], Reply | None]
    ) -> None:
        """Each try reads again, so that it does not undo what someone wrote while it waited."""
        kind = type(obj)
        copies: list[Copy] = []
        conflicted: Copy | None = None

        def attempt() -> Reply | None:
            if (copy := self.client.copy(kind, uuid)) is None:
                self.directory.forget(identity(obj))
                raise GoneError
            stored = self.finder.decode(obj, copy.raw)
            if not stored or stored.key != obj.key:
                self.directory.forget(identity(obj))
                raise RefusedError("it was renamed or moved after this run read it")
            copies.append(copy)
            # A version that fails although nothing has changed is a proxy's, and would fail for ever.
            return write(copy._replace(etag=None) if copy == conflicted else copy, stored)

        for _ in range(MAX_CONFLICTS):
            reply = self.client.for_one_object(attempt, f"change the {obj.kind} {obj.key}")
            if reply is None or reply.status not in (409, 412) or copies[-1] == conflicted:
                break
            conflicted = copies[-1]
        if reply is not None:
            check_written(self.client, kind, method, reply)

    def _send(
        self,
        method: str,
        kind: type,
        uuid: str | None,
        content: Content | None = None,
        etag: str | None = None,
    ) -> Reply:
        try:
            reply = self.client.once(method, self.client.path(kind, uuid), content, etag)
        except PassingError as error:
            if error.is_unanswered and self.state is not WriteState.STORED:
                self.state = WriteState.UNCONFIRMED
            raise
        if was_written(method, reply):
            self.state = WriteState.STORED
        return reply

    def _whole(self, field: Field) -> Json | None:
        return self.client.read(Field, self.directory.uuids[Field][field.key])


def new_parents(change: Change) -> list[Reference]:
    """The parents whose uuids the change has to send."""
    if change.after is None:
        return []
    if change.before is None:
        return list(parents(change.after))
    old, new = list(parents(change.before)), list(parents(change.after))
    if isinstance(change.after, Check):  # Its links change one by one; a flow's end is sent whole.
        return [parent for parent in new if parent not in old]
    return [] if old == new else new


def _shortened(change: Change, refused: RefusedError) -> Change | None:
    if refused.status not in _MAY_MEAN_TOO_LONG:
        return None
    # A conflict or a server's error may be about anything, and may pass. No short value is lost to one.
    return oversize.shorten(change, longer_than=MAX_NAME_LENGTH if refused.status in (409, 500) else 0)


def _may_be_same(new: CatalogObject, unreadable: CatalogObject) -> bool:
    """Systems and flows are recognized by a property, whatever a steward has called them."""
    if isinstance(new, Flow) and isinstance(unreadable, Flow):
        return (new.scope, new.source, new.target) == (unreadable.scope, unreadable.source, unreadable.target)
    return isinstance(new, System) and isinstance(unreadable, System)
