"""A small catalog with one of everything, and short ways to write to a catalog."""

from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime
from itertools import pairwise

from dataform_catalog.catalog.objects import (
    Check,
    End,
    Entity,
    EntityKey,
    Field,
    FieldKey,
    Flow,
    Routine,
    Suite,
    System,
)
from dataform_catalog.catalog.protocol import Change
from dataform_catalog.patience import Patience

QUICK = Patience(timeout=10, attempts=8, backoff=0.001, max_wait=0.01)
NOON = datetime(2026, 3, 1, 12, 0, 0, 123000, tzinfo=UTC)
SCOPE = "dataform:acme/eu/shop"

ACME = System("acme", "DATABASE", "Google BigQuery", None, {"bigQueryProjectId": "acme"})
ORDERS = Entity(EntityKey("acme", "shop", "orders"), "TABLE", "Orders, «all»", {"dataformTags": "a, b"})
TOTALS = Entity(EntityKey("acme", "mart", "totals"), "VIEW")
ID = Field(FieldKey(ORDERS.key, "id"), "INT64", 1, "The key", {"bigqueryPolicyTags": "pii"})
AMOUNT = Field(FieldKey(ORDERS.key, "amount"), "NUMERIC", 2)
TOTAL = Field(FieldKey(TOTALS.key, "total"))
CLEAN = Routine(EntityKey("acme", "shop", "clean"), "PROCEDURE", "BEGIN\nEND", "Cleans")
TABLE_FLOW = Flow("orders > totals", SCOPE, End(*ORDERS.key), End(*TOTALS.key), None, {"conditional": "true"})
COLUMN_FLOW = Flow("amount > total", SCOPE, End(*ORDERS.key, "amount"), End(*TOTALS.key, "total"), "Sums")
SYSTEM_FLOW = Flow("by hand", None, End("acme"), End("acme"))
SUITE = Suite(f"{SCOPE}:production", "shop (production)")
UNIQUE = Check(
    f'{SUITE.code}:shop.orders:uniqueKey(id, "x")',
    SUITE.code,
    "unique orders",
    "No id repeats",
    entities=frozenset([ORDERS.key]),
    fields=frozenset([ID.key]),
    properties={"dataformActionId": "x"},
)
LAYERS = [
    [ACME, SUITE],
    [ORDERS, TOTALS, CLEAN],
    [ID, AMOUNT, TOTAL],
    [TABLE_FLOW, COLUMN_FLOW, SYSTEM_FLOW, UNIQUE],
]
RENAMED = {
    "entities": {"schema": "schemaName", "tableType": "type"},
    "fields": {"physicalEntity": "table"},
    "flows": {"fromPhysicalEntity": "sourceEntity", "toPhysicalField": "targetField", "scope": "context"},
}
"""A tenant's own names for attributes, and the setting that goes with them."""
ATTRIBUTES = dict(zip(("physicalEntities", "physicalFields", "dataFlows"), RENAMED.values(), strict=True))


def apply(catalog, changes):
    """The reasons of those refused, by key."""
    told = []
    catalog.apply(changes, lambda change, refusal: told.append((change, refusal)))
    assert Counter(change.subject.key for change, _ in told) == Counter(
        change.subject.key for change in changes
    )
    return {change.subject.key: refusal for change, refusal in told if refusal is not None}


def create(catalog, *objects):
    return apply(catalog, [Change(None, obj) for obj in objects])


def update(catalog, before, **values):
    return apply(catalog, [Change(before, replace(before, **values))])


def remove(catalog, *objects):
    return apply(catalog, [Change(obj, None) for obj in objects])


def populate(catalog, layers=LAYERS):
    for layer in layers:
        assert create(catalog, *layer) == {}
    return catalog


def warehouse(tables, columns, datasets=1):
    """Layers of a chain of tables, each column flowing into the next table."""
    keys = [EntityKey("acme", f"d{number % datasets}", f"t{number}") for number in range(tables)]
    names = [f"c{number}" for number in range(columns)]
    flows = [
        Flow(f"{a}.{name} > {b}", SCOPE, End(*a, name), End(*b, name), None, {"dataformEvidence": "SQL"})
        for a, b in pairwise(keys)
        for name in names
    ]
    entities = [Entity(key, "TABLE", None, {"dataformTags": "daily"}) for key in keys]
    fields = [Field(FieldKey(key, name), "STRING", n + 1) for key in keys for n, name in enumerate(names)]
    return [[ACME], entities, fields, flows]


def by_key(objects):
    found = {obj.key: obj for obj in objects}
    assert len(found) == len(objects)
    return found
