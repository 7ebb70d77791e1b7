"""What every catalog does alike."""

import threading
import zlib
from contextlib import closing
from dataclasses import replace
from datetime import timedelta, timezone
from functools import partial

import pytest

from dataform_catalog.catalog.embedded.catalog import SqliteCatalog
from dataform_catalog.catalog.export import export
from dataform_catalog.catalog.objects import End, Entity, EntityKey, Field, FieldKey, Result, Suite, System
from dataform_catalog.catalog.overlay import Overlay
from dataform_catalog.catalog.protocol import Change
from dataform_catalog.errors import SyncError
from dataform_catalog_tests.catalog import samples as s
from dataform_catalog_tests.catalog.samples import by_key, create, populate, remove, update

MODES = {
    "blindata": {},
    "filters ignored": {"ignore_filters": True, "page_cap": 2},
    "lists without properties": {"lists_omit_properties": True},
    "lists without links": {"lists_empty": {"checks": ["physicalEntities", "physicalFields"]}},
    "empty values left out": {"omit_empty": True, "epoch_times": True},
    "bare links": {"bare_links": True},
    "everything at once": {
        "ignore_filters": True,
        "lists_omit_properties": True,
        "omit_empty": True,
        "bare_links": True,
        "page_cap": 2,
    },
    "flows without properties": {"ignored": {"flows": ["additionalProperties"]}},
    "other names": {"renamed": s.RENAMED, "versions": "etag"},
    "faults": {},
    "faults without uniqueness": {"unique": False},
}


@pytest.fixture(params=["sqlite", "overlay", "overlay on stored", "overlay on blindata", *MODES])
def catalog(request, tmp_path):
    """It holds the samples. A client of Blindata has seen none of their uuids."""
    mode = request.param
    if mode in ("sqlite", "overlay", "overlay on stored"):
        with closing(SqliteCatalog(tmp_path / "catalog.db")) as base:
            if mode == "overlay":
                yield populate(Overlay(base))
                assert list(tmp_path.iterdir()) == []
            else:
                yield populate(base) if mode == "sqlite" else Overlay(populate(base))
        return
    blindata, connect = request.getfixturevalue("blindata"), request.getfixturevalue("connect")
    vars(blindata).update(MODES.get(mode, {}))
    if "faults" in mode:
        blindata.fail_at_random(0.1, seed=zlib.crc32(request.node.name.encode()))
    if "renamed" in MODES.get(mode, {}):
        connect = partial(connect, attributes=s.ATTRIBUTES)
    populate(connect())
    blindata.calls.clear()
    if mode in MODES:
        yield connect()
    else:
        yield Overlay(connect())
        assert blindata.writes == []


def test_what_was_written_is_read_back(catalog):
    catalog.require([System, Entity, Field, Result])
    assert by_key(catalog.flows()) == by_key([s.TABLE_FLOW, s.COLUMN_FLOW, s.SYSTEM_FLOW])
    assert catalog.checks(s.SUITE.code) == [s.UNIQUE]
    assert catalog.systems() == [s.ACME]
    assert by_key(catalog.entities([s.ORDERS.key, s.TOTALS.key, s.ORDERS.key])) == by_key(
        [s.ORDERS, s.TOTALS]
    )
    assert by_key(catalog.entities_of("acme")) == by_key([s.ORDERS, s.TOTALS])
    assert by_key(catalog.fields([s.ORDERS.key])) == by_key([s.ID, s.AMOUNT])
    assert catalog.routines([s.CLEAN.key]) == catalog.routines_of("acme") == [s.CLEAN]
    assert catalog.suites() == catalog.suites(s.SCOPE) == [s.SUITE]


def test_reads_under_missing_parents_are_empty(catalog):
    keys = [EntityKey("other", "shop", "orders"), EntityKey("acme", "shop", "nothing")]
    assert catalog.entities(keys) == catalog.fields(keys) == catalog.routines(keys) == []
    assert catalog.entities_of("other") == catalog.routines_of("other") == catalog.checks("other") == []
    assert catalog.flows("other") == catalog.suites("other") == catalog.entities([]) == []


def test_names_match_exactly_with_case_and_without_wildcards(catalog):
    names = [
        ("shop", "Orders"),
        ("Shop", "orders"),
        ("shop", "orders_2"),
        ("my_shop", "orders"),
        ("sh_p", "%"),
    ]
    twins = [Entity(EntityKey("acme", *name)) for name in [*names, ("", "a\\b & c=d")]]
    flows = [replace(s.TABLE_FLOW, name=scope, scope=scope) for scope in (s.SCOPE.upper(), s.SCOPE + "2")]
    populate(catalog, [twins, [Field(FieldKey(twin.key, "id")) for twin in twins], flows])
    for twin in twins:
        assert catalog.entities([twin.key]) == [twin]
        assert catalog.fields([twin.key]) == [Field(FieldKey(twin.key, "id"))]
    assert catalog.entities_of("acme", "Shop") == [twins[1]]
    assert by_key(catalog.flows(s.SCOPE)) == by_key([s.TABLE_FLOW, s.COLUMN_FLOW])
    assert catalog.suites(s.SCOPE.upper()) == catalog.suites("dataform_") == []


def test_an_update_writes_only_its_difference(catalog):
    assert (
        update(catalog, s.ORDERS, description="A steward's", properties={"dataformTags": "a, b", "x": "1"})
        == {}
    )
    assert update(catalog, s.ORDERS, type="VIEW", properties={"dataformDisabled": "true"}) == {}
    assert catalog.entities([s.ORDERS.key]) == [
        Entity(s.ORDERS.key, "VIEW", "A steward's", {"x": "1", "dataformDisabled": "true"})
    ]


def test_a_value_that_someone_set_since_the_read_stays(catalog):
    update(catalog, s.ID, description="A steward's")
    update(catalog, s.ID, description="Dataform's", position=3)
    assert replace(s.ID, description="A steward's", position=3) in catalog.fields([s.ORDERS.key])


def test_every_kind_can_be_updated(catalog):
    moved = {"source": End(*s.ORDERS.key, "id"), "target": End("acme"), "description": None, "scope": "new"}
    relinked = {"entities": frozenset([s.TOTALS.key]), "fields": frozenset([s.ID.key, s.TOTAL.key])}
    changes = [
        Change(s.ACME, replace(s.ACME, properties={})),
        Change(s.CLEAN, replace(s.CLEAN, definition="SELECT 1")),
        Change(s.COLUMN_FLOW, replace(s.COLUMN_FLOW, **moved)),
        Change(s.SUITE, replace(s.SUITE, name="Renamed")),
        Change(s.UNIQUE, replace(s.UNIQUE, enabled=False, **relinked)),
    ]
    assert s.apply(catalog, changes) == {}
    reads = catalog.systems(), catalog.routines_of("acme"), catalog.flows("new"), catalog.suites()
    assert [*reads, catalog.checks(s.SUITE.code)] == [[change.after] for change in changes]
    assert catalog.flows(s.SCOPE) == [s.TABLE_FLOW]


def test_a_create_that_comes_second_only_fills_what_is_missing(catalog, request):
    if "uniqueness" in request.node.name:
        catalog.entities([s.TOTALS.key])
    assert create(catalog, Entity(s.TOTALS.key, "TABLE", "New", {"a": "1", "dataformInferred": "true"})) == {}
    assert catalog.entities([s.TOTALS.key]) == [Entity(s.TOTALS.key, "VIEW", "New", {"a": "1"})]


def test_a_missing_parent_costs_only_its_child(catalog):
    nowhere = EntityKey("acme", "shop", "nowhere")
    orphans = [
        Entity(EntityKey("other", "a", "b")),
        Field(FieldKey(nowhere, "id")),
        replace(s.COLUMN_FLOW, name="to nothing", target=End(*s.TOTALS.key, "nothing")),
        replace(s.UNIQUE, code="a", name="a", suite="other"),
        replace(s.UNIQUE, code="b", name="b", entities=frozenset([nowhere])),
        Result("no such check", s.NOON, True),
    ]
    before = export(catalog)
    refused = create(catalog, *orphans, Suite("new", "New"), Result(s.UNIQUE.code, s.NOON, True))
    assert refused.keys() == by_key(orphans).keys()
    assert "the entity acme.shop.nowhere is not in the catalog" in refused["b"]
    assert export(catalog) == before
    assert catalog.suites("new") == [Suite("new", "New")]


def test_a_check_name_is_unique_in_its_suite(catalog, request):
    if "uniqueness" in request.node.name:
        pytest.skip("It is the server that refuses the name.")
    create(catalog, Suite("dev", "dev"))
    twins = replace(s.UNIQUE, code="twin"), replace(s.UNIQUE, code="dev:twin", suite="dev")
    assert create(catalog, *twins).keys() == {"twin"}


def test_updating_what_is_gone_is_refused_and_removing_it_is_done(catalog):
    assert remove(catalog, s.TABLE_FLOW) == remove(catalog, s.TABLE_FLOW) == {}
    assert "removed" in update(catalog, s.TABLE_FLOW, description="Late")[s.TABLE_FLOW.key]
    assert catalog.flows(s.SCOPE) == [s.COLUMN_FLOW]


def test_an_entity_can_be_removed_and_made_again(catalog):
    notebook = Entity(EntityKey("acme", "shop", "notebook"), description="Old")
    assert create(catalog, notebook) == remove(catalog, notebook) == {}
    assert catalog.entities_of("acme", "shop") == [s.ORDERS]
    create(catalog, Entity(notebook.key))
    assert catalog.entities([notebook.key]) == [Entity(notebook.key)]


def test_the_newest_result_is_the_last_run(catalog):
    in_rome = (s.NOON + timedelta(microseconds=999)).astimezone(timezone(timedelta(hours=1)))
    newest = Result(s.UNIQUE.code, in_rome, False, s.NOON + timedelta(seconds=5))
    for result in (newest, newest, Result(s.UNIQUE.code, s.NOON - timedelta(days=1), True)):
        assert create(catalog, result) == {}
    update(catalog, s.UNIQUE, description="Changed")
    assert catalog.checks(s.SUITE.code) == [replace(s.UNIQUE, description="Changed", last_run=s.NOON)]


def test_changes_are_told_in_the_callers_thread(catalog):
    threads = set()
    changes = [Change(None, System(f"s{number}")) for number in range(12)]
    catalog.apply(changes, lambda change, refusal: threads.add(threading.current_thread()))
    assert threads == {threading.current_thread()}


def test_the_export_is_that_of_the_embedded_catalog(catalog, tmp_path_factory):
    layers = s.warehouse(tables=5, columns=3, datasets=2)[1:]
    with closing(SqliteCatalog(tmp_path_factory.mktemp("other") / "catalog.db")) as embedded:
        populate(embedded, [layer[::-1] for layer in (*s.LAYERS, *layers)])
        assert export(populate(catalog, layers)) == export(embedded)


def test_what_a_write_really_replaces_is_handed_over_before_it_is_sent(catalog):
    if isinstance(catalog, Overlay):
        pytest.skip("A dry run replaces nothing.")
    update(catalog, s.ORDERS, description="A steward's")
    now = replace(s.ORDERS, description="A steward's")
    changes = [Change(s.ORDERS, replace(s.ORDERS, type="VIEW")), Change(s.TABLE_FLOW, None)]

    def journal_is_full(replaced):
        raise SyncError("No room")

    with closing(catalog.fresh()) as other, pytest.raises(SyncError, match="No room"):
        other.apply(changes, lambda *outcome: pytest.fail("It was written."), journal_is_full)
    saved = {}
    catalog.apply(
        changes, lambda *outcome: None, lambda some: saved.update({c.subject.kind: c for c in some})
    )
    assert saved == {"entity": Change(now, replace(now, type="VIEW")), "flow": changes[1]}
