"""What stored objects show about the assumptions of this client."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from uuid import uuid4

from dataform_catalog.catalog.blindata import wire
from dataform_catalog.catalog.blindata.attributes import UNKNOWN_NAME
from dataform_catalog.catalog.blindata.calling.client import Client, Query
from dataform_catalog.catalog.blindata.calling.routes import is_page, unlistable
from dataform_catalog.catalog.blindata.decode import to_properties, to_time
from dataform_catalog.catalog.blindata.wire import RESOURCES, Filters, Json
from dataform_catalog.catalog.objects import Check, Entity, EntityKey, Field, Flow, System
from dataform_catalog.verdicts import Status, Verdict

CANNOT_ADAPT = (
    "No setting adapts to that: do not sync to this tenant, and report this line to the maintainers."
)
_NOTHING = "00000000-0000-4000-8000-000000000000"
_ROWS_COMPARED = 5


@dataclass
class Tenant:
    client: Client
    samples: dict[type, list[Json]] = field(default_factory=dict)
    """The first rows of each route that answers."""

    def page(self, kind: type, query: Query) -> Json:
        reply = self.client.page(kind, query)
        if not is_page(reply):
            raise unlistable(self.client, kind, reply)
        return dict(reply.body)

    def total(self, kind: type, filters: Filters) -> int:
        return int(self.page(kind, {**filters, "size": 1})["totalElements"])

    def rows(self, kind: type) -> list[Json]:
        return self.samples.get(kind, [])

    def whole(self, kind: type, row: Json) -> Json:
        """The object that a row or a link names, or {}."""
        reply = self.client.get(self.client.path(kind, str(row.get("uuid"))))
        raw = self.client.names.received(kind, reply.body)
        return raw if reply.ok and isinstance(raw, dict) and raw.get("uuid") == row.get("uuid") else {}


def names(tenant: Tenant, kind: type, is_documented: bool, subject: str) -> Verdict:
    """Whether a route's rows use the expected names, and can be read by uuid."""
    rows, resource, path = tenant.rows(kind), RESOURCES[kind], tenant.client.path(kind)
    if not rows:
        detail = f"{path} answers. It holds nothing yet to compare attribute names with."
        return Verdict(Status.PASS if is_documented else Status.UNKNOWN, subject, detail)
    keys = {name for row in rows for name in row}
    expected = [{"uuid"}, {resource.key[-1]}]
    expected += [set(wire.SOURCE), set(wire.TARGET)] if kind is Flow else [{n} for n in [*resource.links][:1]]
    lacking = {min(choices) for choices in expected if not choices & keys}
    # Empty values may be left out, so a name that no row has is wrong only if another stands in its place.
    guesses = tenant.client.names.guess(kind, keys)
    lacking |= guesses.keys() & resource.links.keys()
    lacking |= _lost_from_our_flows(rows) if kind is Flow else set()
    if lacking:
        found = ", ".join(sorted(tenant.client.names.theirs(kind, name) for name in keys))
        remedy = tenant.client.names.remedy({kind: dict.fromkeys(sorted(lacking), UNKNOWN_NAME) | guesses})
        detail = f"Rows of {path} have no {', '.join(sorted(lacking))}; they have {found}. {remedy}"
        return Verdict(Status.FAIL, subject, detail)
    if not any(tenant.whole(kind, row) for row in rows[:_ROWS_COMPARED]):
        return Verdict(
            Status.FAIL,
            subject,
            f"GET {path}/<uuid> does not give the objects that the list shows, so none can be updated. "
            f"Let this user read {resource.label}.",
        )
    return Verdict(Status.PASS, subject, f"{path} lists them and gives each by uuid.")


def _lost_from_our_flows(rows: list[Json]) -> set[str]:
    """A flow that a sync wrote names its action, and was sent with a scope and two entities."""
    ours = [row for row in rows if " [dataform:" in str(row.get("name"))]
    sent = [["scope"], [*wire.SOURCE][1:], [*wire.TARGET][1:]] if ours else []
    return {names[0] for names in sent if not any(row.get(name) for row in ours for name in names)}


def flow_key(tenant: Tenant, subject: str) -> Verdict:
    flows = tenant.rows(Flow)
    pairs = {tuple(_uuid(flow, name) for name in wire.SOURCE | wire.TARGET) for flow in flows}
    if len(pairs) < len(flows):
        return Verdict(
            Status.PASS, subject, "Several flows can join the same two ends, as two actions may need."
        )
    return Verdict(
        Status.UNKNOWN,
        subject,
        "No two stored flows share their ends. If Blindata allows only one, the second action's flow is "
        "reported as WRITE_REFUSED.",
    )


def whole_objects(tenant: Tenant, subject: str) -> Verdict:
    """An update sends back what a GET by uuid gave, so whatever that leaves out would be lost."""
    compared = []
    for kind, rows in tenant.samples.items():
        richest = max(rows, key=lambda row: sum(map(bool, row.values())), default=None)
        if richest is None or not (whole := tenant.whole(kind, richest)):
            continue
        compared.append(RESOURCES[kind].label)
        if lost := [name for name in wire.stewards_work(richest) if not whole.get(name)]:
            return Verdict(
                Status.FAIL,
                subject,
                f"A GET by uuid of {compared[-1]} leaves out {', '.join(lost)}, which an update could then "
                f"erase. {CANNOT_ADAPT}",
            )
    if not compared:
        return Verdict(Status.UNKNOWN, subject, "The tenant holds nothing to compare.")
    return Verdict(
        Status.PASS, subject, f"A GET by uuid holds all that the list shows, for {', '.join(compared)}."
    )


def filters(tenant: Tenant, subject: str) -> Verdict:
    nothing = EntityKey(_NOTHING, _NOTHING, _NOTHING)
    used = {
        Entity: wire.in_system(_NOTHING) | wire.entity_named(nothing),
        Field: wire.in_system(_NOTHING) | wire.fields_of(nothing),
        Flow: wire.in_scope(_NOTHING),
        Check: wire.in_suite(_NOTHING),
    }
    tried = [(kind, name, value) for kind in used if tenant.rows(kind) for name, value in used[kind].items()]
    if not tried:
        return Verdict(Status.UNKNOWN, subject, "The tenant holds nothing to filter.")
    ignored = [
        f"{name} of {RESOURCES[k].label}" for k, name, value in tried if tenant.total(k, {name: value})
    ]
    if ignored:
        return Verdict(
            Status.PASS,
            subject,
            f"Ignored: {', '.join(ignored)}. Every row is checked here, so syncs are only slower.",
        )
    return Verdict(Status.PASS, subject, "A value that matches nothing finds nothing.")


def matching(tenant: Tenant, subject: str) -> Verdict:
    """A filter that is too wide costs time, but one that misses makes stored objects look new."""
    searches = list(_known_searches(tenant))
    if not searches:
        return Verdict(Status.UNKNOWN, subject, "The tenant holds no table or flow to search for.")
    for kind, search in searches:
        if not tenant.total(kind, search):
            asked = ", ".join(f"{name}={value}" for name, value in search.items())
            return Verdict(
                Status.FAIL, subject, f"{asked} misses stored {RESOURCES[kind].label}. {CANNOT_ADAPT}"
            )
    return Verdict(
        Status.PASS, subject, "Searches find stored names. Case and partial matches are sorted out here."
    )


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


def list_properties(tenant: Tenant, subject: str) -> Verdict:
    carried, omitted = [], []
    for kind, rows in tenant.samples.items():
        if any(map(to_properties, rows)):
            carried.append(RESOURCES[kind].label)
        elif any(to_properties(tenant.whole(kind, row)) for row in rows[:_ROWS_COMPARED]):
            omitted.append(RESOURCES[kind].label)
    if omitted:
        return Verdict(
            Status.PASS,
            subject,
            f"Lists of {', '.join(omitted)} omit them, so a sync reads each of those by uuid.",
        )
    if carried:
        return Verdict(Status.PASS, subject, f"Lists of {', '.join(carried)} carry them.")
    return Verdict(Status.UNKNOWN, subject, "No stored object that was looked at has a property.")


def paging(tenant: Tenant, subject: str) -> Verdict:
    cap = f"A page holds up to {tenant.page(System, {'size': 5000}).get('size')} rows."
    kind = max(tenant.samples, key=lambda kind: len(tenant.rows(kind)))
    if len(tenant.rows(kind)) < 2:
        return Verdict(Status.UNKNOWN, subject, f"{cap} There are too few objects to see their order.")
    path, seen = tenant.client.path(kind), []
    for number in (0, 1, 0):
        reply = tenant.client.sorted_page(kind, {"size": 1, "page": number})
        if kind in tenant.client.unsortable:
            return Verdict(
                Status.UNKNOWN,
                subject,
                f"{cap} They cannot be sorted by uuid; a listing that shifts is read again.",
            )
        seen.append([row.get("uuid") for row in reply.body.get("content") or []] if is_page(reply) else [])
    if seen[0] == seen[1] == seen[2]:
        return Verdict(Status.FAIL, subject, f"{path} gives the same rows for every page. {CANNOT_ADAPT}")
    if seen[0] != seen[2]:
        return Verdict(
            Status.UNKNOWN,
            subject,
            f"{cap} Their order changed between two calls; a listing that shifts is read again.",
        )
    return Verdict(Status.PASS, subject, f"{cap} Their order is stable.")


def errors_and_times(tenant: Tenant, subject: str) -> Verdict:
    reply = tenant.client.get(tenant.client.path(System, str(uuid4())))
    if reply.status not in (403, 404, 410):
        answer = tenant.client.describe(reply)
        return Verdict(
            Status.FAIL, subject, f"An object that does not exist gives {answer}, not 404. {CANNOT_ADAPT}"
        )
    stamped = (wire.LAST_RUN, "createdAt", "updatedAt")
    times = [
        row[name] for rows in tenant.samples.values() for row in rows for name in stamped if row.get(name)
    ]
    if unread := [time for time in times if to_time(time) is None]:
        return Verdict(
            Status.UNKNOWN,
            subject,
            f"The time {unread[0]!r} cannot be read, so runs may upsert a result again.",
        )
    example = f", and times read like {times[0]}" if times else ""
    return Verdict(Status.PASS, subject, f"A missing object gives {reply.status}{example}.")


def full_score(tenant: Tenant, subject: str) -> Verdict:
    at_threshold = (c for c in tenant.rows(Check) if c.get("lastScore") == c.get("successThreshold", "none"))
    lights = {check.get("lastSemaphore") for check in at_threshold} - {None}
    if not lights:
        return Verdict(Status.UNKNOWN, subject, "No stored check has a score equal to its threshold.")
    if lights == {"GREEN"}:
        return Verdict(Status.PASS, subject, "A score equal to the threshold is green.")
    return Verdict(
        Status.FAIL,
        subject,
        "A score equal to the threshold is not green, so passing assertions will look failed. "
        "Lower both thresholds of their checks to 99 in Blindata; syncs keep that.",
    )


def _uuid(row: Json, link: str) -> str:
    return str(row[link].get("uuid") or "") if isinstance(row.get(link), dict) else ""
