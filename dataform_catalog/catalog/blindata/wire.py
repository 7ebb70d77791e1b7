"""Blindata's routes, attributes, links and filters. `docs/blindata.md` says how sure each is."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic.alias_generators import to_camel

from dataform_catalog.catalog.objects import (
    Check,
    Entity,
    EntityKey,
    Field,
    Flow,
    Result,
    Routine,
    Suite,
    System,
)

Json = dict[str, Any]
Filters = dict[str, str]

PREFIX = "/api/v1"
OPENAPI_PATH = "/v3/api-docs"

DESCRIPTION = "description"
PROPERTIES = "additionalProperties"
NOT_RESTORED = ("uuid", "version")
"""The server gives them anew to an object that is created again."""
ONE_ROW = {"size": 1}
WITH_PROPERTIES = {"includeProperties": "true"}
STABLE_ORDER = {"sort": "uuid,ASC"}

SYSTEM = "system"
ENTITY = "physicalEntity"
SUITE = "qualitySuite"
CHECKED_ENTITIES = "physicalEntities"
CHECKED_FIELDS = "physicalFields"
LAST_RUN = "lastRun"
SOURCE = {"fromSystem": System, "fromPhysicalEntity": Entity, "fromPhysicalField": Field}
TARGET = {"toSystem": System, "toPhysicalEntity": Entity, "toPhysicalField": Field}

RESULT_COLUMNS = [
    f"qualityResult.{name}"
    for name in ("qualityCheckCode", "metric", "totalElements", "startedAt", "finishedAt")
]
DISCARDED = "rowDiscarded"
_TEAM_OR_GLOSSARY = re.compile("team|logical|categor|glossar", re.IGNORECASE)


@dataclass(frozen=True)
class Resource:
    label: str
    route: str
    """Its attribute of `blindata.routes`."""
    spellings: tuple[str, ...]
    """Paths to try when the configured one is missing."""
    key: tuple[str, ...] = ()
    """The attributes that name an object within its parent."""
    attributes: Mapping[str, str] = field(default_factory=dict)
    """Our name for each other plain attribute, and Blindata's, in the order that `decode.py` takes."""
    links: Mapping[str, type] = field(default_factory=dict)
    """The parent comes first."""
    on_creation: Mapping[str, object] = field(default_factory=dict)
    """Never written again, so that a steward's changes stay."""
    has_properties: bool = True

    @property
    def setting(self) -> str:
        return to_camel(self.route)

    @property
    def needed(self) -> list[str]:
        """The attributes that must be kept as they are sent."""
        return [
            *self.key,
            *self.links,
            *self.attributes.values(),
            *([PROPERTIES] if self.has_properties else []),
        ]

    @property
    def names(self) -> list[str]:
        """All that `blindata.attributes` can rename."""
        return ["uuid", *self.needed, *self.on_creation, *([LAST_RUN] if SUITE in self.links else [])]


def _same(*names: str) -> dict[str, str]:
    return {name: name for name in (*names, DESCRIPTION)}


RESOURCES: dict[type, Resource] = {
    System: Resource("Systems", "systems", ("/systems",), ("name",), _same("subtype", "technology")),
    Entity: Resource(
        "physical entities",
        "physical_entities",
        ("/physical_entities", "/physicalentities", "/physical-entities"),
        ("schema", "name"),
        {"type": "tableType"} | _same(),
        {SYSTEM: System},
    ),
    Field: Resource(
        "physical fields",
        "physical_fields",
        ("/physical_fields", "/physicalfields", "/physical-fields"),
        ("name",),
        {"type": "type", "position": "ordinalPosition"} | _same(),
        {ENTITY: Entity},
    ),
    Routine: Resource(
        "routines",
        "system_routines",
        ("/system_routines", "/systemroutines", "/routines", "/system-routines"),
        ("schema", "name"),
        _same("type", "definition"),
        {SYSTEM: System},
        has_properties=False,
    ),
    Flow: Resource(
        "data flows",
        "data_flows",
        ("/dataflows", "/data_flows", "/data-flows"),
        ("name",),
        _same("scope"),
        SOURCE | TARGET,
    ),
    Suite: Resource(
        "quality suites",
        "quality_suites",
        ("/data-quality/suites",),
        ("code",),
        _same("name"),
        on_creation={"published": True},
        has_properties=False,
    ),
    Check: Resource(
        "quality checks",
        "quality_checks",
        ("/data-quality/checks",),
        ("code",),
        _same("name", "enabled"),
        {SUITE: Suite, CHECKED_ENTITIES: Entity, CHECKED_FIELDS: Field},
        # A result is one element that passed or failed, so it scores 100 or 0.
        {"scoreStrategy": "PERCENTAGE", "warningThreshold": 100, "successThreshold": 100},
    ),
    Result: Resource("quality results", "quality_results_upload", (), has_properties=False),
}


def stewards_work(raw: Json) -> list[str]:
    """The keys that hold a team, links or a description. Other plain values may be computed."""
    return [
        name
        for name, value in raw.items()
        if value and (isinstance(value, list | dict) or name in (DESCRIPTION, "teamCode"))
    ]


def team_and_links(raw: Mapping[str, Any]) -> Json:
    """What only a person attaches, with each link as its uuid. A server may add more, such as an author."""
    found = {}
    for name, value in raw.items():
        each = value if isinstance(value, list) else [value]
        uuids = [one.get("uuid") if isinstance(one, dict) else None for one in each]
        are_links = each is value and all(uuids) and name not in (PROPERTIES, CHECKED_FIELDS)
        if value and (are_links or _TEAM_OR_GLOSSARY.search(name)):
            found[name] = sorted(uuids if all(uuids) else each, key=str)
    return found


def search(text: str) -> Filters:
    # In a LIKE, `_` and `%` only widen the match, but a backslash could narrow it.
    return {"search": max(text.split("\\"), key=len)}


def in_system(uuid: str) -> Filters:
    return {"systemUuid": uuid}


def entities_in(schema: str) -> Filters:
    return search(f"{schema}.") if schema else {}


def entity_named(key: EntityKey) -> Filters:
    return search(f"{key.schema}.{key.name}" if key.schema else key.name)


def fields_in(schema: str) -> Filters:
    return {"physicalEntitySchema": schema} if schema else {}


def fields_of(key: EntityKey) -> Filters:
    return fields_in(key.schema) | {"physicalEntityName": key.name}


def field_named(name: str) -> Filters:
    return {"physicalFieldName": name}


def in_scope(scope: str | None) -> Filters:
    return {"scope": scope} if scope else {}


def in_suite(uuid: str) -> Filters:
    return {"suiteUuid": uuid}


def check_coded(code: str) -> Filters:
    return {"code": code}
