"""Reading a write back.

Part of the API is guessed, and a server that ignores unknown keys answers 201 to a wrong guess.
"""

from typing import Any

from dataform_catalog.catalog.blindata import wire
from dataform_catalog.catalog.blindata.attributes import UNKNOWN_NAME, AttributeNames
from dataform_catalog.catalog.blindata.calling.client import RefusedError
from dataform_catalog.catalog.blindata.decode import to_row
from dataform_catalog.catalog.blindata.directory import Directory
from dataform_catalog.catalog.blindata.wire import RESOURCES, Json
from dataform_catalog.catalog.blindata.writing.write import Write, WriteState
from dataform_catalog.catalog.objects import Flow
from dataform_catalog.catalog.protocol import unrecorded
from dataform_catalog.errors import SyncError


def read_back(write: Write) -> None:
    """Raises `SyncError` unless the tenant kept what was sent. A new flow is then taken back.

    The first object of a kind that the tenant refuses to show raises `RefusedError`, and another is tried.
    """
    obj, is_new = write.change.subject, write.is_new
    uuid = write.finder.seen(obj) or write.finder.look_up(obj)
    try:
        lost = _lost(write, uuid)
        if isinstance(obj, Flow) and wire.PROPERTIES in lost and not write.proven.flows_in_lines:
            lost.remove(wire.PROPERTIES)
            if not lost:
                _write_in_lines(write)
                lost = _lost(write, uuid)
        if not lost:
            return
        fault = _describe(write.client.names, type(obj), lost)
    except RefusedError as refused:
        if refused.status and write.proven.excuses(type(obj)):
            write.state = WriteState.UNCONFIRMED
            if uuid and isinstance(obj, Flow) and is_new:
                write.take_back(obj, uuid)
            raise
        fault = f"it could not be verified: {refused}. Run `dataform-catalog doctor`."
    message = f"Blindata accepted the {obj.kind} {obj.key}, but {fault}"
    if uuid and isinstance(obj, Flow) and is_new:
        try:
            write.take_back(obj, uuid)
            message += " The flow was taken back."
        except (RefusedError, SyncError) as error:
            message += f" Delete that flow in Blindata, as taking it back failed: {error}"
    raise SyncError(message)


def _write_in_lines(write: Write) -> None:
    write.proven.flows_in_lines = True
    if write.is_new:  # The second half of a create replaces nothing.
        write.on_replacing = unrecorded
    write.make()


def _lost(write: Write, uuid: str | None) -> list[str]:
    kind = type(write.change.subject)
    if write.sent is None or uuid is None or (stored := write.client.read(kind, uuid)) is None:
        raise RefusedError("it is not found")
    return _not_kept(kind, write.sent.old, write.sent.body, stored)


def _describe(names: AttributeNames, kind: type, lost: list[str]) -> str:
    fault = f"did not keep {', '.join(names.theirs(kind, name) for name in lost)}."
    if not (ours := [name for name in lost if name in RESOURCES[kind].names]):
        return f"{fault} Its updates erase that, so no more were sent. Enter it again, and report this."
    remedy = names.remedy({kind: dict.fromkeys(ours, UNKNOWN_NAME)})
    return f"{fault} No more were sent. {remedy}. `dataform-catalog doctor` looks for those names."


def _not_kept(kind: type, old: Json, sent: Json, stored: Json) -> list[str]:
    """The attributes of `sent` that `stored` lacks. `old` is what an update started from."""
    resource, directory = RESOURCES[kind], Directory()
    ours, theirs = (to_row(kind, {**body, "uuid": ""}, directory) for body in (sent, stored))
    lost = [name for name, a, b in zip(resource.key, ours.key, theirs.key, strict=True) if a != b]
    # A server may tidy a value, and a steward may have been quick.
    lost += [
        name
        for name in resource.attributes.values()
        if _is_set(sent.get(name))
        and (not _is_set(stored.get(name)) or stored[name] == old.get(name) != sent[name])
    ]
    lost += [
        name
        for name, a, b in zip(resource.links, ours.links, theirs.links, strict=True)
        if a and name not in _implied_links(sent) and not _uuids(a) <= _uuids(b)
    ]
    kept = theirs.properties or {}
    if resource.has_properties and any(
        kept.get(name, "").strip() != value.strip() for name, value in (ours.properties or {}).items()
    ):
        lost.append(wire.PROPERTIES if sent.get(wire.PROPERTIES) else wire.DESCRIPTION)
    lost += [name for name in wire.stewards_work(old) if name not in resource.names and not stored.get(name)]
    return list(dict.fromkeys(lost))


def _implied_links(body: Json) -> list[str]:
    """The parents of a flow's ends, which a server need not repeat."""
    return [parent for end in (wire.SOURCE, wire.TARGET) for parent in [n for n in end if body.get(n)][:-1]]


def _uuids(link: Any) -> set[str]:
    return {link} if isinstance(link, str) else set(link or ())


def _is_set(value: object) -> bool:
    return value not in (None, "")
