"""Reads are whole and cheap."""

from contextlib import closing

import pytest

from dataform_catalog.catalog.objects import EntityKey
from dataform_catalog.errors import SyncError
from dataform_catalog_tests.catalog import samples as s
from dataform_catalog_tests.standins.blindata import properties
from dataform_catalog_tests.standins.server import Answer


def crawl(blindata, schema, tables, columns=0):
    system = (blindata.all("systems") or [blindata.seed("systems", name="acme")])[0]
    for number in range(tables):
        table = blindata.seed("entities", system=system, schema=schema, name=f"t{number:04}")
        for column in range(columns):
            blindata.seed("fields", physicalEntity=table, name=f"c{column}")
    return [EntityKey("acme", schema, f"t{number:04}") for number in range(tables)]


def cost_of_reading(blindata, catalog, keys):
    blindata.calls.clear()
    catalog.systems()
    assert len(catalog.entities(keys)) == len(keys)
    catalog.fields(keys)
    catalog.flows(s.SCOPE)
    return len(blindata.calls)


@pytest.mark.parametrize("switch", ["unique", "omit_empty", "bare_links"])
def test_a_re_read_costs_a_quarter_of_a_call_per_table_whatever_others_keep(blindata, connect, switch):
    setattr(blindata, switch, True)
    layers = s.warehouse(tables=48, columns=2, datasets=2)
    s.populate(connect(), layers)
    keys = [entity.key for entity in layers[1]]
    alone = cost_of_reading(blindata, connect(), keys)
    crawl(blindata, "other", tables=2100, columns=1)
    assert cost_of_reading(blindata, connect(), keys) == alone <= 12


def test_a_few_tables_of_a_huge_dataset_are_read_alone(blindata, connect):
    blindata.page_cap = 20
    keys = crawl(blindata, "raw", tables=500, columns=2)
    assert cost_of_reading(blindata, connect(), keys[:1]) <= 10
    assert cost_of_reading(blindata, connect(), keys[:3]) <= 20


def test_a_listing_whose_filters_are_ignored_is_read_once(blindata, connect):
    blindata.page_cap, blindata.ignore_filters = 10, True
    keys = [key for schema in "abc" for key in crawl(blindata, schema, tables=100)[:2]]
    assert len(connect().entities(keys)) == 6
    assert len(blindata.calls) < 45


def test_fields_behind_bare_links_are_resolved_by_dataset(blindata, connect):
    blindata.bare_links = True
    layers = s.warehouse(tables=4, columns=20)
    s.populate(connect(), layers)
    blindata.calls.clear()
    assert s.by_key(connect().flows(s.SCOPE)) == s.by_key(layers[3])
    assert len(blindata.calls) < 12


@pytest.mark.parametrize(
    ("omitting", "omit_empty"), [(True, True), (True, False), ({"fields"}, False), (False, True)]
)
def test_one_rare_property_is_found(blindata, connect, omitting, omit_empty):
    blindata.lists_omit_properties, blindata.omit_empty = omitting, omit_empty
    keys = crawl(blindata, "raw", tables=5, columns=8)
    blindata.edit("systems", blindata.one("systems"), additionalProperties=properties(a="1"))
    blindata.edit("fields", blindata.all("fields")[17], additionalProperties=properties(tag="pii"))
    assert [field.properties for field in connect().fields(keys) if field.properties] == [{"tag": "pii"}]


def test_empty_arrays_are_not_trusted_once_another_list_has_left_properties_out(blindata, connect):
    blindata.lists_empty = dict.fromkeys(("systems", "fields"), ("additionalProperties",))
    keys = crawl(blindata, "raw", tables=5, columns=8)
    blindata.edit("systems", blindata.one("systems"), additionalProperties=properties(a="1"))
    blindata.edit("fields", blindata.all("fields")[17], additionalProperties=properties(tag="pii"))
    catalog = connect()
    catalog.systems()
    assert [field.properties for field in catalog.fields(keys) if field.properties] == [{"tag": "pii"}]


def test_a_crawl_without_properties_is_not_read_object_by_object(blindata, connect):
    blindata.omit_empty = True
    keys = crawl(blindata, "raw", tables=60, columns=5)
    blindata.edit(
        "systems", blindata.one("systems"), additionalProperties=properties(bigQueryProjectId="acme")
    )
    assert cost_of_reading(blindata, connect(), keys) <= 15


@pytest.mark.parametrize("shift", ["insert", "delete"])
@pytest.mark.parametrize("page", range(1, 5))
def test_a_listing_that_shifts_loses_and_repeats_nothing(blindata, connect, shift, page):
    blindata.page_cap = 10
    keys = crawl(blindata, "raw", tables=50)
    table = {"system": blindata.one("systems"), "schema": "raw", "name": "other"}
    doomed = [blindata.seed("entities", uuid="0", **table)] if shift == "delete" else []
    waiting = [True]

    def another_writer(call):
        if call.param("page") == str(page) and waiting and waiting.pop():
            blindata.remove("entities", *doomed) if doomed else blindata.seed("entities", uuid="0", **table)

    blindata.faults.append(another_writer)
    assert sorted(entity.key for entity in connect().entities(keys)) == keys


@pytest.mark.parametrize("status", [400, 500])
def test_a_server_that_cannot_sort_is_read_unsorted_and_not_asked_again(blindata, connect, status):
    blindata.fail(status, when=lambda call: call.param("sort"))
    keys, catalog = crawl(blindata, "raw", tables=3), connect()
    assert len(catalog.entities(keys)) == 3
    blindata.calls.clear()
    with closing(catalog.fresh()) as fresh:
        assert len(fresh.entities(keys)) == 3
    assert not any(call.param("sort") for call in blindata.calls)


def test_a_passing_500_does_not_cost_the_order(blindata, connect):
    blindata.fail(500, times=2)
    connect().systems()
    assert all(call.param("sort") for call in blindata.calls)


def test_a_server_that_repeats_its_first_page_is_an_error(blindata, connect):
    blindata.fail(Answer(200, {"content": [{"uuid": "1"}], "number": 0, "totalElements": 2, "totalPages": 2}))
    with pytest.raises(SyncError, match="another page"):
        connect().systems()


def test_a_list_that_is_forbidden_never_looks_empty(blindata, connect):
    blindata.fail(403, when=lambda call: "dataflows" in call.path)
    with pytest.raises(SyncError, match="read data flows"):
        connect().flows(s.SCOPE)


def test_of_twin_entities_the_same_one_is_always_used(blindata, connect):
    (key,) = crawl(blindata, "raw", tables=1)
    blindata.seed("entities", **blindata.one("entities") | {"uuid": "0", "description": "First"})
    assert [entity.description for entity in connect().entities([key])] == ["First"]


def test_a_description_that_was_cut_within_an_emoji_does_not_spoil_its_page(blindata, connect):
    blindata.seed("systems", name="acme", description="Sales \ud83d")
    assert [system.description for system in connect().systems()] == ["Sales \ud83d"]
