"""A Blindata tenant on loopback, with switches for what is not known about the real one.

with BlindataStandIn() as blindata:
    system = blindata.seed("systems", name="acme")             # play a crawl
    table = blindata.seed("entities", system=system, schema="shop", name="orders", team={"code": "x"})
    blindata.edit("entities", table, description="Edited")     # play a steward
    config = {"blindata": blindata.settings()}                 # with blindata.environment() set
    blindata.one("entities", name="orders")["description"]
"""

import csv
import io
import random
import re
import uuid as uuids
from collections import Counter, defaultdict
from datetime import datetime
from email import message_from_bytes
from urllib.parse import parse_qs

from dataform_catalog_tests.standins.server import Answer, StandIn

TENANT = "0b1e7a52-5d1c-4c57-9d0e-6f2f6a1c9a10"
USER, API_KEY = "dataform-sync", "stand-in-api-key-7f3a"
CLIENT_ID, CLIENT_SECRET = "dataform-client", "stand-in-client-secret-91c4"
TOKEN_PATH = "/oauth/token"

ROUTES = {
    "systems": "/systems",
    "entities": "/physical_entities",
    "fields": "/physical_fields",
    "routines": "/system_routines",
    "flows": "/dataflows",
    "suites": "/data-quality/suites",
    "checks": "/data-quality/checks",
    "results": "/upload/quality-results",
}
_ENDS = {"System": "systems", "PhysicalEntity": "entities", "PhysicalField": "fields"}
LINKS = defaultdict(
    dict,
    entities={"system": "systems"},
    fields={"physicalEntity": "entities"},
    routines={"system": "systems"},
    flows={side + end: resource for side in ("from", "to") for end, resource in _ENDS.items()},
    checks={"qualitySuite": "suites", "physicalEntities": "entities", "physicalFields": "fields"},
)
REQUIRED = {
    "systems": ["name"],
    "entities": ["name", "system"],
    "fields": ["name", "physicalEntity"],
    "routines": ["name", "system"],
    "flows": ["name", "fromSystem", "toSystem"],
    "suites": ["code", "name"],
    "checks": ["code", "name", "qualitySuite", "warningThreshold", "successThreshold"],
}
UNIQUE = {
    "systems": [["name"]],
    "entities": [["system", "schema", "name"]],
    "fields": [["physicalEntity", "name"]],
    "routines": [["system", "schema", "name"]],
    "flows": [["name"]],
    "suites": [["code"]],
    "checks": [["code"], ["qualitySuite", "name"]],
}
OPTIONAL = {
    "systems": ["subtype", "technology"],
    "entities": ["schema", "tableType"],
    "fields": ["type", "ordinalPosition"],
    "routines": ["schema", "type", "definition"],
    "flows": ["scope"],
    "suites": ["published"],
    "checks": ["enabled", "scoreStrategy", "lastRun"],
}
SUBTYPES = (None, "APPLICATION", "ARCHIVE", "SERVICE", "DATABASE", "QUEUE", "JOB")


def properties(**values):
    """`additionalProperties` from keywords; a list repeats its name."""
    lists = {name: value if isinstance(value, list) else [value] for name, value in values.items()}
    return [{"name": name, "value": value} for name in lists for value in lists[name]]


class RefusedError(Exception):
    """Its arguments are a status and a message."""


class BlindataStandIn(StandIn):
    def __init__(self, routes=None, **switches):
        super().__init__()
        self.routes = ROUTES | (routes or {})
        """A route of None is missing."""
        self.page_cap = 2000
        self.ignore_filters = False
        self.lists_omit_properties = False
        """True, or the resources whose lists do."""
        self.lists_empty = {}
        """By resource, the arrays that its lists show as empty."""
        self.omit_empty = False
        self.bare_links = False
        self.unique = True
        self.epoch_times = False
        self.web_app = False
        """Unknown paths answer 200 with HTML."""
        self.has_openapi = True
        self.token_uses = None
        """How many calls a token lasts."""
        self.hidden = set()
        """Uuids that a team rule keeps from this user."""
        self.forbidden = set()
        """Uuids that lists show, and that give 403 on their own."""
        self.renamed = {}
        """By resource, the tenant's own names for attributes. The usual ones are then ignored."""
        self.ignored = {}
        """By resource, attributes that the tenant does not have, such as the properties of flows."""
        self.versions = None
        """How a write of an outdated copy is told: by an `etag`, or by an `attribute`."""
        self.longest_value = None
        """The most characters in a description or a property."""
        for name, value in switches.items():
            getattr(self, name)
            setattr(self, name, value)
        self.objects = {resource: {} for resource in REQUIRED}
        self.results = {}
        self._tokens = {}
        self._index = defaultdict(set)
        self._listings = {}
        self._edits = Counter()
        self._dice = random.Random(0)

    def settings(self, oauth=False, **more):
        """The `blindata:` block."""
        client = {
            "tokenUrl": self.url + TOKEN_PATH,
            "clientId": CLIENT_ID,
            "scope": "api://blindata/.default",
        }
        return {"url": self.url, "tenant": TENANT, **({"oauth": client} if oauth else {"user": USER}), **more}

    def environment(self):
        return {"BLINDATA_API_KEY": API_KEY, "BLINDATA_CLIENT_SECRET": CLIENT_SECRET}

    def seed(self, resource, **raw):
        """Stores any JSON unchecked, and returns it. A link is given as an object that was returned."""
        with self.lock:
            uuid = raw.get("uuid") or str(uuids.UUID(int=self._dice.getrandbits(128), version=4))
            return self._store(resource, {"createdAt": "2026-01-01T00:00:00.000Z", **raw, "uuid": uuid})

    def edit(self, resource, obj, **raw):
        with self.lock:
            return self._store(resource, self.objects[resource][obj["uuid"]] | raw)

    def remove(self, resource, obj):
        with self.lock:
            for entry in self._entries(resource, self.objects[resource].pop(obj["uuid"])):
                self._index[entry].discard(obj["uuid"])
            self._listings.clear()

    def all(self, resource, **wanted):
        with self.lock:
            stored = self.objects[resource].values()
            return [raw for raw in stored if all(raw.get(name) == wanted[name] for name in wanted)]

    def one(self, resource, **wanted):
        (found,) = self.all(resource, **wanted)
        return found

    @property
    def writes(self):
        return [call for call in super().writes if call.path != TOKEN_PATH]

    def error(self, status, message="The stand-in was told to fail."):
        return Answer(status, {"status": status, "timestamp": 0, "error": "Error", "message": message})

    def serve(self, call):
        try:
            if call.path == TOKEN_PATH:
                return self._issue_token(call)
            self._authenticate(call)
            return self._route(call)
        except RefusedError as refused:
            return self.error(*refused.args)

    def _issue_token(self, call):
        form = {name: values[0] for name, values in parse_qs(call.body.decode()).items()}
        given = [form.get(name) for name in ("grant_type", "client_id", "client_secret")]
        if given != ["client_credentials", CLIENT_ID, CLIENT_SECRET] or not form.get("scope"):
            return Answer(401, {"error": "invalid_client"})
        token = f"stand-in-token-{len(self._tokens)}"
        self._tokens[f"Bearer {token}"] = self.token_uses or float("inf")
        return Answer(200, {"access_token": token, "token_type": "Bearer", "expires_in": 3600})

    def _authenticate(self, call):
        bearer = call.headers.get("Authorization")
        if self._tokens.get(bearer, 0) > 0:
            self._tokens[bearer] -= 1
        elif (call.headers.get("X-BD-User"), call.headers.get("X-BD-ApiKey")) != (USER, API_KEY):
            raise RefusedError(401, "Bad credentials")
        if call.headers.get("X-BD-Tenant") != TENANT:
            raise RefusedError(403, "Unknown tenant")

    def _route(self, call):
        if call.path == "/v3/api-docs" and self.has_openapi:
            return Answer(200, self.openapi())
        resources = {f"/api/v1{route}": resource for resource, route in self.routes.items() if route}
        parent, _, uuid = call.path.rpartition("/")
        if (resource := resources.get(call.path)) is not None:
            if call.method == "POST" and resource == "results":
                return self._upload(call)
            if call.method == "POST":
                return self._create(resource, self._received(resource, call.json()))
            if call.method == "GET" and resource != "results":
                return self._list(resource, call)
            raise RefusedError(405, "Method not allowed")
        if resources.get(parent) in self.objects:
            return self._by_uuid(resources[parent], uuid, call)
        if self.web_app:
            return Answer(200, b"<!doctype html><title>Blindata</title>", {"Content-Type": "text/html"})
        raise RefusedError(404, "No such route")

    def _received(self, resource, body):
        renamed = self.renamed.get(resource, {})
        usual = {theirs: name for name, theirs in renamed.items()}
        unknown = {*self.ignored.get(resource, ()), *renamed} - usual.keys()
        return {usual.get(name, name): value for name, value in body.items() if name not in unknown}

    def _as_sent(self, resource, shown):
        if not (self.renamed or self.ignored):
            return shown
        renamed, ignored = self.renamed.get(resource, {}), self.ignored.get(resource, ())
        return {renamed.get(name, name): value for name, value in shown.items() if name not in ignored}

    def _create(self, resource, raw):
        raw.pop("uuid", None)
        self._validate(resource, raw)
        return Answer(201, self._shown(resource, self.seed(resource, **raw)))

    def _by_uuid(self, resource, uuid, call):
        if (stored := self.objects[resource].get(uuid)) is None:
            raise RefusedError(404, "Not found")
        if uuid in self.hidden or uuid in self.forbidden:
            raise RefusedError(403, "Another team owns it")
        etag = f'"{self._edits[uuid]}"'
        if call.headers.get("If-Match", etag) != etag:
            raise RefusedError(412, "It has changed")
        if call.method == "PUT":
            raw = self._received(resource, call.json()) | {
                name: stored.get(name) for name in ("uuid", "createdAt")
            }
            if self.versions == "attribute" and raw.pop("version", None) != self._edits[uuid]:
                raise RefusedError(409, "It has changed")
            self._validate(resource, raw)
            stored = self._store(resource, raw | {name: stored[name] for name in stored if "last" in name})
        elif call.method == "DELETE":
            if self._index["links to", uuid]:
                raise RefusedError(409, "Other objects refer to it")
            self.remove(resource, stored)
            return Answer(204)
        elif call.method != "GET":
            raise RefusedError(405, "Method not allowed")
        headers = {"ETag": f'"{self._edits[uuid]}"'} if self.versions == "etag" else {}
        return Answer(200, self._shown(resource, stored), headers)

    def _validate(self, resource, raw):
        if lacking := [name for name in REQUIRED[resource] if not raw.get(name)]:
            raise RefusedError(400, f"{lacking[0]} is required")
        if any(len(raw.get(name) or "") > 255 for name in ("name", "code")):
            raise RefusedError(400, "The name or code is too long")
        values = [
            raw.get("description"),
            *(entry["value"] for entry in raw.get("additionalProperties") or []),
        ]
        if self.longest_value and any(len(value or "") > self.longest_value for value in values):
            raise RefusedError(400, "A value is too long")
        if resource == "systems" and raw.get("subtype") not in SUBTYPES:
            raise RefusedError(400, "Unknown subtype")
        if resource == "checks" and not 0 < raw["warningThreshold"] <= raw["successThreshold"] <= 100:
            raise RefusedError(400, "Invalid thresholds")
        if any(uuid not in self.objects[linked] for linked, uuid in _links(resource, raw)):
            raise RefusedError(400, "A linked object does not exist")
        if self.unique and any(self._index[key] - {raw.get("uuid")} for key in _keys(resource, raw)):
            raise RefusedError(409, "It already exists")

    def _store(self, resource, raw):
        if raw["uuid"] in self.objects[resource]:
            self.remove(resource, raw)
        for name in LINKS[resource]:
            if raw.get(name):
                raw[name] = _each(raw[name], lambda link: {"uuid": link["uuid"]})
        self.objects[resource][raw["uuid"]] = raw
        self._edits[raw["uuid"]] += 1
        for entry in self._entries(resource, raw):
            self._index[entry].add(raw["uuid"])
        self._listings.clear()
        return raw

    def _entries(self, resource, raw):
        filters = self._filters(resource, raw)
        yield from ((resource, name, (value or "").lower()) for name, value in filters.items())
        yield from (("links to", uuid) for _, uuid in _links(resource, raw))
        yield from _keys(resource, raw)

    def _filters(self, resource, raw):
        """The exact filters that find this object. They ignore case."""
        if resource == "fields":
            entity = self.objects["entities"].get(_uuid(raw.get("physicalEntity")), {})
            return {
                "systemUuid": _uuid(entity.get("system")),
                "physicalEntitySchema": entity.get("schema"),
                "physicalEntityName": entity.get("name"),
                "physicalFieldName": raw.get("name"),
            }
        if resource in ("entities", "routines"):
            return {"systemUuid": _uuid(raw.get("system"))}
        if resource == "checks":
            return {"code": raw.get("code"), "suiteUuid": _uuid(raw.get("qualitySuite"))}
        return {name: raw.get(name) for name in {"systems": ["name"], "flows": ["scope"]}.get(resource, [])}

    def _list(self, resource, call):
        names = [] if self.ignore_filters else [*self._filters(resource, {}), "search"]
        filters = tuple((name, call.param(name).lower()) for name in names if call.param(name))
        if (resource, filters) not in self._listings:
            self._listings[resource, filters] = self._matching(resource, dict(filters))
        found = [uuid for uuid in self._listings[resource, filters] if uuid not in self.hidden]
        number, size = int(call.param("page", 0)), min(int(call.param("size", 20)), self.page_cap)
        content = [self._shown(resource, self.objects[resource][u]) for u in found[number * size :][:size]]
        if self.lists_omit_properties is True or resource in (self.lists_omit_properties or ()):
            for row in content:
                row.pop("additionalProperties", None)
        content = [row | {name: [] for name in self.lists_empty.get(resource, ())} for row in content]
        pages = -(-len(found) // size)
        page = {"content": content, "number": number, "size": size, "numberOfElements": len(content)}
        ends = {"totalElements": len(found), "totalPages": pages, "first": not number}
        return Answer(200, self._tidy(page | ends | {"last": number + 1 >= pages}))

    def _matching(self, resource, filters):
        stored, text = self.objects[resource], filters.pop("search", "")
        sets = sorted((self._index[resource, *entry] for entry in filters.items()), key=len)
        found = set.intersection(*sets) if sets else stored
        if text:
            like = re.compile("".join({"_": ".", "%": ".*"}.get(c) or re.escape(c) for c in text), re.I)
            found = [u for u in found if like.search(f"{stored[u].get('schema')}.{stored[u].get('name')}")]
        return sorted(found)

    def _shown(self, resource, raw):
        shown = {"description": None, **raw, "additionalProperties": raw.get("additionalProperties") or []}
        if self.epoch_times and raw.get("lastRun"):
            shown["lastRun"] = round(datetime.fromisoformat(raw["lastRun"]).timestamp() * 1000)
        if self.versions == "attribute":
            shown["version"] = self._edits[raw["uuid"]]
        return self._as_sent(resource, self._tidy(shown | self._nested(resource, raw)))

    def _nested(self, resource, raw):
        def spelled_out(linked, link):
            target = self.objects[linked].get(link["uuid"])
            if self.bare_links or target is None or link["uuid"] in self.hidden:
                return link
            names = {name: target[name] for name in ("uuid", "schema", "name", "code") if name in target}
            return self._as_sent(linked, names | self._nested(linked, target))

        links = {name: linked for name, linked in LINKS[resource].items() if raw.get(name)}
        return {name: _each(raw[name], lambda link, to=links[name]: spelled_out(to, link)) for name in links}

    def _tidy(self, shown):
        return {k: v for k, v in shown.items() if v not in (None, "", [])} if self.omit_empty else shown

    def _upload(self, call):
        head = f"Content-Type: {call.headers['Content-Type']}\r\n\r\n".encode()
        (part,) = message_from_bytes(head + call.body).get_payload()
        if (part.get_param("name", header="Content-Disposition"), part.get_content_type()) != (
            "file",
            "text/csv",
        ):
            raise RefusedError(400, "The part `file` must be CSV")
        counts = dict.fromkeys(("rowCreated", "rowUpdated", "rowDiscarded"), 0)
        for row in csv.DictReader(io.StringIO(part.get_payload(decode=True).decode(), newline="")):
            counts[self._upsert({name.removeprefix("qualityResult."): row[name] for name in row})] += 1
        return Answer(200, counts)

    def _upsert(self, row):
        code, started = row["qualityCheckCode"], row["startedAt"]
        checks = self._index["checks", ("code", code)]
        if not checks or not re.fullmatch(r"[\d-]{10}T[\d:]{8}\.\d{3}Z", started):
            return "rowDiscarded"
        outcome = "rowUpdated" if (code, started) in self.results else "rowCreated"
        self.results[code, started] = row
        check = self.objects["checks"][min(checks)]
        if started >= (check.get("lastRun") or ""):
            score = 100 - 100 * int(row["metric"]) / int(row["totalElements"])
            light = "GREEN" if score >= check["successThreshold"] else "RED"
            check.update(lastRun=started, lastScore=score, lastSemaphore=light)
        return outcome

    def openapi(self):
        paths, schemas = {}, {}
        for resource, route in self.routes.items():
            if route and resource == "results":
                paths[f"/api/v1{route}"] = {"post": {}}
            elif route:
                names = [*REQUIRED[resource], *OPTIONAL[resource], *LINKS[resource]]
                names += ["uuid", "description", "additionalProperties"]
                schemas[resource] = {"properties": self._as_sent(resource, {name: {} for name in names})}
                content = {"application/json": {"schema": {"$ref": f"#/components/schemas/{resource}"}}}
                paths[f"/api/v1{route}"] = {"get": {}, "post": {"requestBody": {"content": content}}}
                paths[f"/api/v1{route}/{{uuid}}"] = {"get": {}, "put": {}, "delete": {}}
        return {"openapi": "3.0.1", "paths": paths, "components": {"schemas": schemas}}


def _uuid(value):
    return value["uuid"] if isinstance(value, dict) else value


def _each(links, change):
    return [change(link) for link in links] if isinstance(links, list) else change(links)


def _links(resource, raw):
    for name, linked in LINKS[resource].items():
        links = raw.get(name) or []
        yield from ((linked, link["uuid"]) for link in (links if isinstance(links, list) else [links]))


def _keys(resource, raw):
    return [(resource, *((name, _uuid(raw.get(name))) for name in names)) for names in UNIQUE[resource]]
