"""Settles changes: looks up what they need, writes each, and reads the first of each kind back."""

from collections.abc import Sequence

from dataform_catalog.catalog import oversize
from dataform_catalog.catalog.blindata import wire
from dataform_catalog.catalog.blindata.attributes import UNKNOWN_NAME
from dataform_catalog.catalog.blindata.calling.client import Client, RefusedError
from dataform_catalog.catalog.blindata.directory import Directory
from dataform_catalog.catalog.blindata.reading.finder import Finder
from dataform_catalog.catalog.blindata.writing.read_back import Proven, not_kept
from dataform_catalog.catalog.blindata.writing.write import Progress, Sent, Write
from dataform_catalog.catalog.merge import merge
from dataform_catalog.catalog.objects import CatalogObject, Check, Flow, System
from dataform_catalog.catalog.protocol import UNCONFIRMED, Change, OnReplacing, unrecorded
from dataform_catalog.catalog.rules import GONE, Reference, identity, missing, parents
from dataform_catalog.errors import SyncError

_MAY_MEAN_TOO_LONG = (400, 413, 422, 500)


class Writer:
    def __init__(self, client: Client, directory: Directory, finder: Finder, proven: Proven) -> None:
        self._client = client
        self._directory = directory
        self._finder = finder
        self._proven = proven

    def prepare(self, changes: Sequence[Change]) -> None:
        """Looks up together the uuids that these changes need and no earlier call has shown."""
        stored = [change.before for change in changes if change.before]
        self._finder.identify(
            [*(parent for change in changes for parent in _new_parents(change)), *map(identity, stored)]
        )
        unknown = (obj for obj in stored if not self._directory.uuid(identity(obj)))
        for suite in {obj.suite for obj in unknown if isinstance(obj, Check)}:
            self._finder.checks(suite, whole=False)

    def settle(self, change: Change, on_replacing: OnReplacing, read_back: bool = False) -> str | None:
        """What `OnApplied` is told. A failure that follows a write is left for the transport to raise."""
        write = Write(self._client, self._directory, self._finder, self._proven, on_replacing)
        try:
            self._make_what_fits(write, change)
            if read_back and write.sent and write.progress is Progress.STORED:
                self._read_back(write, change, is_new=not write.sent.old)
                self._proven.add(change)
        except RefusedError as refused:
            if write.progress is Progress.NOTHING_STORED:
                return str(refused)
        except SyncError as error:
            if write.progress is Progress.NOTHING_STORED:
                raise
            self._client.transport.stop(error)
        else:
            return None
        return UNCONFIRMED if write.progress is Progress.UNANSWERED else None

    def _make_what_fits(self, write: Write, change: Change) -> None:
        try:
            self._make(write, change)
        except RefusedError as refused:
            if self._rejects_properties(change, refused):
                self._proven.flows_in_lines = True
                self._make_what_fits(write, change)
            elif refused.status in _MAY_MEAN_TOO_LONG and (shorter := oversize.shorten(change)):
                self._make_what_fits(write, shorter)
            else:
                raise

    def _rejects_properties(self, change: Change, refused: RefusedError) -> bool:
        """A server that does not ignore unknown keys names them in quotes."""
        is_named = f'"{self._client.names.theirs(Flow, wire.PROPERTIES)}"' in str(refused)
        return (
            isinstance(change.after, Flow)
            and refused.status == 400
            and is_named
            and not self._proven.flows_in_lines
        )

    def _make(self, write: Write, change: Change) -> None:
        before, after = change.before, change.after
        for parent in _new_parents(change):
            if not self._directory.uuid(parent):
                raise RefusedError(f"{missing(parent)}, or a team rule hides it")
        if before is None:
            self._refuse_double(change.subject)
            return write.create(change.subject, change.whole)
        uuid = self._directory.uuid(identity(before))
        if after is None:
            return write.remove(before, uuid) if uuid else None
        if uuid is None:
            raise RefusedError(f"{GONE}, or a team rule hides it")
        return write.update(before, uuid, lambda stored: merge(stored, before, after))

    def _refuse_double(self, new: CatalogObject) -> None:
        """Systems and flows are recognized by a property, whatever a steward has called them."""
        for other in self._directory.unreadable.copy().values():
            if (isinstance(new, System) and isinstance(other, System)) or (
                isinstance(new, Flow)
                and isinstance(other, Flow)
                and (new.scope, new.source, new.target) == (other.scope, other.source, other.target)
            ):
                raise RefusedError(
                    f"it may be the {other.kind} {other.key}, which Blindata lists but will not show"
                )

    def _read_back(self, write: Write, change: Change, is_new: bool) -> None:
        obj, kind = change.subject, type(change.subject)
        uuid = self._finder.seen(obj) or self._finder.look_up(obj)
        try:
            lost = self._lost(write.sent, uuid)
            if kind is Flow and wire.PROPERTIES in lost and not self._proven.flows_in_lines:
                lost = [name for name in lost if name != wire.PROPERTIES] or self._again_in_lines(
                    write, change, uuid, is_new
                )
            if not lost:
                return
            fault = self._not_kept(kind, lost)
        except RefusedError as refused:
            fault = f"it could not be verified: {refused}. Run `dataform-catalog doctor`."
        message = f"Blindata accepted the {obj.kind} {obj.key}, but {fault}"
        if uuid and isinstance(obj, Flow) and is_new:
            try:
                write.take_back(obj, uuid)
                message += " The flow was taken back."
            except (RefusedError, SyncError) as error:
                message += f" Delete that flow in Blindata, as taking it back failed: {error}"
        raise SyncError(message)

    def _again_in_lines(self, write: Write, change: Change, uuid: str | None, is_new: bool) -> list[str]:
        """For a flow that lost its properties and nothing else. What is lost even so."""
        self._proven.flows_in_lines = True
        if is_new:  # The second half of a create replaces nothing.
            write.on_replacing = unrecorded
        self._make_what_fits(write, change)
        return self._lost(write.sent, uuid)

    def _lost(self, sent: Sent | None, uuid: str | None) -> list[str]:
        if sent is None or uuid is None or (stored := self._client.raw(type(sent.obj), uuid)) is None:
            raise RefusedError("it is not found")
        return not_kept(type(sent.obj), sent.old, sent.body, stored)

    def _not_kept(self, kind: type, lost: list[str]) -> str:
        fault = f"did not keep {', '.join(self._client.names.theirs(kind, name) for name in lost)}."
        if not (ours := [name for name in lost if name in wire.RESOURCES[kind].names]):
            return f"{fault} Its updates erase that, so no more were sent. Enter it again, and report this."
        remedy = self._client.names.remedy({kind: dict.fromkeys(ours, UNKNOWN_NAME)})
        return f"{fault} No more were sent. {remedy}. `dataform-catalog doctor` looks for those names."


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
