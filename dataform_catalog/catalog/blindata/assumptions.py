"""What stored objects show about the assumptions of this client. Each probe gives a status and its detail."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from uuid import uuid4

from dataform_catalog.catalog.blindata import wire
from dataform_catalog.catalog.blindata.decode import to_properties, to_time
from dataform_catalog.catalog.blindata.routes import is_page, unlistable
from dataform_catalog.catalog.blindata.session import Query, Session
from dataform_catalog.catalog.blindata.wire import RESOURCES, Filters, Json
from dataform_catalog.catalog.objects import Check, Entity, EntityKey, Field, Flow, System
from dataform_catalog.verdicts import Status

Judgement = tuple[Status, str]

CANNOT_ADAPT = (
    "No setting adapts to that: do not sync to this tenant, and report this line to the maintainers."
)
_NOTHING = "00000000-0000-4000-8000-000000000000"
_ROWS_COMPARED = 5


@dataclass
class Tenant:
    session: Session
    samples: dict[type, list[Json]] = field(default_factory=dict)
    """The first rows of each route that answers."""

    def page(self, kind: type, query: Query) -> Json:
        reply = self.session.get(self.session.path(kind), query)
        if not is_page(reply):
            raise unlistable(self.session, kind, reply)
        return dict(reply.body)

    def total(self, kind: type, filters: Filters) -> int:
        return int(self.page(kind, {**filters, "size": 1})["totalElements"])

    def rows(self, kind: type) -> list[Json]:
        return self.samples.get(kind, [])

    def whole(self, kind: type, row: Json) -> Json:
        """The object that a row or a link names, or {}."""
        reply = self.session.get(self.session.path(kind, str(row.get("uuid"))))
        is_it = reply.ok and isinstance(reply.body, dict) and reply.body.get("uuid") == row.get("uuid")
        return reply.body if is_it else {}


def names(tenant: Tenant, kind: type) -> Judgement:
    """Whether a route's rows use the expected names, and can be read by uuid."""
    rows, resource, path = tenant.rows(kind), RESOURCES[kind], tenant.session.path(kind)
    if not rows:
        return Status.PASS, f"{path} answers. It holds nothing yet to compare attribute names with."
    keys = {name for row in rows for name in row}
    expected = [{"uuid"}, {resource.key[-1]}]
    expected += [set(wire.SOURCE), set(wire.TARGET)] if kind is Flow else [{n} for n in [*resource.links][:1]]
    if lacking := [min(choices) for choices in expected if not choices & keys]:
        found = ", ".join(sorted(keys))
        return Status.FAIL, f"Rows of {path} have no {', '.join(lacking)}; they have {found}. {CANNOT_ADAPT}"
    if not any(tenant.whole(kind, row) for row in rows[:_ROWS_COMPARED]):
        return Status.FAIL, (
            f"GET {path}/<uuid> does not give the objects that the list shows, so none can be updated. "
            f"Let this user read {resource.label}."
        )
    return Status.PASS, f"{path} lists them and gives each by uuid."


def flow_key(tenant: Tenant) -> Judgement:
    flows = tenant.rows(Flow)
    pairs = {tuple(_uuid(flow, name) for name in wire.SOURCE | wire.TARGET) for flow in flows}
    if len(pairs) < len(flows):
        return Status.PASS, "Several flows can join the same two ends, as two actions may need."
    return Status.UNKNOWN, (
        "No two stored flows share their ends. If Blindata allows only one, the second action's flow is "
        "reported as WRITE_REFUSED."
    )


def whole_objects(tenant: Tenant) -> Judgement:
    """An update sends back what a GET by uuid gave, so whatever that leaves out would be lost."""
    compared = []
    for kind, rows in tenant.samples.items():
        richest = max(rows, key=lambda row: sum(map(bool, row.values())), default=None)
        if richest is None or not (whole := tenant.whole(kind, richest)):
            continue
        compared.append(RESOURCES[kind].label)
        # Other plain values in a list row may be computed, such as counts.
        kept = [
            n for n, v in richest.items() if isinstance(v, list | dict) or n in ("description", "teamCode")
        ]
        if lost := [name for name in kept if richest[name] and not whole.get(name)]:
            return Status.FAIL, (
                f"A GET by uuid of {compared[-1]} leaves out {', '.join(lost)}, which an update could then "
                f"erase. {CANNOT_ADAPT}"
            )
    if not compared:
        return Status.UNKNOWN, "The tenant holds nothing to compare."
    return Status.PASS, f"A GET by uuid holds all that the list shows, for {', '.join(compared)}."


def filters(tenant: Tenant) -> Judgement:
    nothing = EntityKey(_NOTHING, _NOTHING, _NOTHING)
    used = {
        Entity: wire.in_system(_NOTHING) | wire.entity_named(nothing),
        Field: wire.in_system(_NOTHING) | wire.fields_of(nothing),
        Flow: wire.in_scope(_NOTHING),
        Check: wire.in_suite(_NOTHING),
    }
    tried = [(kind, name, value) for kind in used if tenant.rows(kind) for name, value in used[kind].items()]
    if not tried:
        return Status.UNKNOWN, "The tenant holds nothing to filter."
    ignored = [
        f"{name} of {RESOURCES[k].label}" for k, name, value in tried if tenant.total(k, {name: value})
    ]
    if ignored:
        return (
            Status.PASS,
            f"Ignored: {', '.join(ignored)}. Every row is checked here, so syncs are only slower.",
        )
    return Status.PASS, "A value that matches nothing finds nothing."


def matching(tenant: Tenant) -> Judgement:
    """A filter that is too wide costs time, but one that misses makes stored objects look new."""
    searches = list(_known_searches(tenant))
    if not searches:
        return Status.UNKNOWN, "The tenant holds no table or flow to search for."
    for kind, search in searches:
        if not tenant.total(kind, search):
            asked = ", ".join(f"{name}={value}" for name, value in search.items())
            return Status.FAIL, f"{asked} misses stored {RESOURCES[kind].label}. {CANNOT_ADAPT}"
    return Status.PASS, "Searches find stored names. Case and partial matches are sorted out here."


def _known_searches(tenant: Tenant) -> Iterator[tuple[type, Filters]]:
    for kind in (Entity, Field):
        for row in tenant.rows(kind)[:1]:
            entity = row if kind is Entity else tenant.whole(Entity, {"uuid": _uuid(row, wire.ENTITY)})
            key = EntityKey("", str(entity.get("schema") or ""), str(entity.get("name") or ""))
            if system := _uuid(entity, wire.SYSTEM):
                wide = wire.entities_in(key.schema) if kind is Entity else wire.fields_in(key.schema)
                narrow = wire.entity_named(key) if kind is Entity else wire.fields_of(key)
                yield from ((kind, wire.in_system(system) | search) for search in (wide, narrow))
    for flow in [flow for flow in tenant.rows(Flow) if flow.get("name")][:1]:
        yield Flow, wire.in_scope(flow.get("scope")) | wire.search(str(flow["name"]))


def list_properties(tenant: Tenant) -> Judgement:
    carried, omitted = [], []
    for kind, rows in tenant.samples.items():
        if any(map(to_properties, rows)):
            carried.append(RESOURCES[kind].label)
        elif any(to_properties(tenant.whole(kind, row)) for row in rows[:_ROWS_COMPARED]):
            omitted.append(RESOURCES[kind].label)
    if omitted:
        return Status.PASS, f"Lists of {', '.join(omitted)} omit them, so a sync reads each of those by uuid."
    if carried:
        return Status.PASS, f"Lists of {', '.join(carried)} carry them."
    return Status.UNKNOWN, "No stored object that was looked at has a property."


def paging(tenant: Tenant) -> Judgement:
    cap = f"A page holds up to {tenant.page(System, {'size': 5000}).get('size')} rows."
    kind = max(tenant.samples, key=lambda kind: len(tenant.rows(kind)))
    if len(tenant.rows(kind)) < 2:
        return Status.UNKNOWN, f"{cap} There are too few objects to see their order."
    path, seen = tenant.session.path(kind), []
    for number in (0, 1, 0):
        reply = tenant.session.get(path, {**wire.STABLE_ORDER, "size": 1, "page": number})
        if reply.status == 400:
            return (
                Status.UNKNOWN,
                f"{cap} They cannot be sorted by uuid; a listing that shifts is read again.",
            )
        seen.append([row.get("uuid") for row in reply.body.get("content") or []] if is_page(reply) else [])
    if seen[0] == seen[1] == seen[2]:
        return Status.FAIL, f"{path} gives the same rows for every page. {CANNOT_ADAPT}"
    if seen[0] != seen[2]:
        return (
            Status.UNKNOWN,
            f"{cap} Their order changed between two calls; a listing that shifts is read again.",
        )
    return Status.PASS, f"{cap} Their order is stable."


def errors_and_times(tenant: Tenant) -> Judgement:
    reply = tenant.session.get(tenant.session.path(System, str(uuid4())))
    if reply.status not in (403, 404, 410):
        answer = tenant.session.describe(reply)
        return Status.FAIL, f"An object that does not exist gives {answer}, not 404. {CANNOT_ADAPT}"
    stamped = (wire.LAST_RUN, "createdAt", "updatedAt")
    times = [
        row[name] for rows in tenant.samples.values() for row in rows for name in stamped if row.get(name)
    ]
    if unread := [time for time in times if to_time(time) is None]:
        return Status.UNKNOWN, f"The time {unread[0]!r} cannot be read, so runs may upsert a result again."
    example = f", and times read like {times[0]}" if times else ""
    return Status.PASS, f"A missing object gives {reply.status}{example}."


def full_score(tenant: Tenant) -> Judgement:
    at_threshold = (c for c in tenant.rows(Check) if c.get("lastScore") == c.get("successThreshold", "none"))
    lights = {check.get("lastSemaphore") for check in at_threshold} - {None}
    if not lights:
        return Status.UNKNOWN, "No stored check has a score equal to its threshold."
    if lights == {"GREEN"}:
        return Status.PASS, "A score equal to the threshold is green."
    return Status.FAIL, (
        "A score equal to the threshold is not green, so passing assertions will look failed. "
        "Lower both thresholds of their checks to 99 in Blindata; syncs keep that."
    )


def _uuid(row: Json, link: str) -> str:
    return str(row[link].get("uuid") or "") if isinstance(row.get(link), dict) else ""
