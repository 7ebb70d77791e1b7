"""Writes keep what others stored, and are made once."""

from dataclasses import replace
from datetime import timedelta

import pytest

from dataform_catalog.catalog.embedded.catalog import SqliteCatalog
from dataform_catalog.catalog.export import export
from dataform_catalog.catalog.objects import Result
from dataform_catalog.catalog.protocol import Change
from dataform_catalog_tests.catalog import samples as s
from dataform_catalog_tests.standins.blindata import properties
from dataform_catalog_tests.standins.server import LOST_ANSWER


@pytest.fixture
def catalog(blindata, connect):
    catalog = s.populate(connect())
    blindata.calls.clear()
    return catalog


def test_an_update_keeps_unknown_keys_teams_links_and_foreign_properties(blindata, catalog):
    theirs = {"team": {"code": "sales"}, "logicalFields": [{"uuid": "term"}], "novel": [1, {"a": None}]}
    foreign = [*properties(owner=["Ann", "Bo"]), {"name": "blank", "value": None, "uuid": "p"}]
    blindata.edit("fields", blindata.one("fields", name="amount"), additionalProperties=foreign, **theirs)
    before = s.by_key(catalog.fields([s.ORDERS.key]))[s.AMOUNT.key]
    assert before.properties == {"owner": "Ann, Bo"}
    s.update(catalog, before, description="Net", properties={**before.properties, "dataformMissing": "true"})
    stored = blindata.one("fields", name="amount", description="Net", **theirs)
    assert stored["additionalProperties"] == foreign + properties(dataformMissing="true")


def test_no_put_is_sent_when_the_change_is_already_stored(blindata, catalog):
    blindata.edit("entities", blindata.one("entities", name="orders"), tableType="VIEW")
    assert s.update(catalog, s.ORDERS, type="VIEW") == {}
    assert blindata.writes == []


def test_thresholds_and_publication_are_set_on_creation_only(blindata, catalog):
    check = blindata.one("checks", scoreStrategy="PERCENTAGE", warningThreshold=100, successThreshold=100)
    blindata.edit("checks", check, warningThreshold=50)
    blindata.edit("suites", blindata.one("suites", published=True), published=False)
    s.update(catalog, s.UNIQUE, enabled=False)
    s.update(catalog, s.SUITE, name="New")
    assert blindata.one("checks", enabled=False)["warningThreshold"] == 50
    assert blindata.one("suites", name="New")["published"] is False


def test_a_link_to_a_hidden_table_survives(blindata, connect, catalog):
    secret = blindata.seed("entities", system=blindata.one("systems"), schema="hr", name="pay")
    blindata.hidden.add(secret["uuid"])
    blindata.edit("checks", blindata.one("checks"), physicalEntities=[secret])
    (check,) = connect().checks(s.SUITE.code)
    assert s.update(connect(), check, entities=frozenset([s.TOTALS.key])) == {}
    linked = [link["uuid"] for link in blindata.one("checks")["physicalEntities"]]
    assert linked == [secret["uuid"], blindata.one("entities", name="totals")["uuid"]]


def test_an_object_renamed_since_the_read_is_left_alone(blindata, catalog):
    blindata.edit("entities", blindata.one("entities", name="orders"), name="renamed")
    assert s.update(catalog, s.ORDERS, description="New").keys() == {s.ORDERS.key}
    assert blindata.writes == []


def test_a_retried_update_keeps_what_was_written_meanwhile(blindata, catalog):
    def steward_steps_in(call):
        return call.method == "PUT" and blindata.edit("entities", call.json(), teamCode="sales")

    blindata.fail(503, when=steward_steps_in, times=1)
    s.update(catalog, s.ORDERS, description="New")
    assert blindata.one("entities", description="New")["teamCode"] == "sales"


@pytest.mark.parametrize("ignore_filters", [False, True])
def test_a_create_whose_answer_was_lost_is_not_sent_again(blindata, connect, ignore_filters):
    blindata.unique, blindata.ignore_filters = False, ignore_filters
    blindata.fail(LOST_ANSWER, when=lambda call: call.method == "POST")
    s.populate(connect())
    assert len(blindata.writes) == sum(map(len, s.LAYERS))


@pytest.mark.parametrize("status", [400, 403, 409])
def test_a_refused_object_costs_only_itself(blindata, connect, status):
    blindata.fail(blindata.error(status, "Not this one"), when=lambda call: b'"totals"' in call.body)
    refused = s.create(s.populate(connect(), [[s.ACME]]), s.ORDERS, s.TOTALS)
    assert refused == {s.TOTALS.key: f"Blindata answered {status}: Not this one"}
    assert blindata.one("entities")["name"] == "orders"


def test_an_entity_that_a_team_rule_hides_is_refused_and_untouched(blindata, connect, catalog):
    blindata.hidden.add(blindata.one("entities", name="orders")["uuid"])
    fresh = connect()
    assert "409" in s.create(fresh, s.ORDERS)[s.ORDERS.key]
    assert "team rule" in s.create(fresh, s.ID)[s.ID.key]
    assert "403" in s.update(catalog, s.ORDERS, type="VIEW")[s.ORDERS.key]


def test_a_removal_that_the_server_refuses_is_a_refusal(catalog):
    assert "refer to it" in s.remove(catalog, s.ORDERS)[s.ORDERS.key]


def test_a_removal_whose_answer_was_lost_is_done(blindata, catalog):
    blindata.fail(LOST_ANSWER, times=1)
    assert s.remove(catalog, s.TABLE_FLOW) == {}
    assert blindata.all("flows", name=s.TABLE_FLOW.name) == []


def test_another_jobs_flow_of_the_same_name_is_never_touched(blindata, connect, catalog):
    ours = blindata.one("flows", name=s.TABLE_FLOW.name)
    blindata.seed("flows", **ours | {"uuid": "0", "scope": "theirs"})
    blindata.ignore_filters = True
    fresh = connect()
    assert len(fresh.flows()) == 4
    s.remove(fresh, s.TABLE_FLOW)
    assert blindata.one("flows", name=s.TABLE_FLOW.name)["scope"] == "theirs"


def test_results_go_in_one_upload(blindata, catalog):
    results = [Result(s.UNIQUE.code, s.NOON + timedelta(days=day), bool(day)) for day in range(30)]
    assert s.create(catalog, *results) == {}
    assert (len(blindata.calls), len(blindata.results)) == (1, 30)
    failed = blindata.results[s.UNIQUE.code, "2026-03-01T12:00:00.123Z"]
    assert (failed["metric"], failed["totalElements"], blindata.one("checks")["lastScore"]) == ("1", "1", 100)


def test_a_create_costs_one_call_and_an_update_two(blindata, connect):
    layers, catalog = s.warehouse(tables=10, columns=10), connect()
    s.populate(catalog, layers)
    assert len(blindata.calls) == sum(map(len, layers)) + len(layers)  # One of each kind is read back.
    for layer in layers[2:]:
        blindata.calls.clear()
        s.apply(connect(), [Change(obj, replace(obj, description="New")) for obj in layer])
        assert 2 * len(layer) <= len(blindata.calls) <= 2.1 * len(layer)


@pytest.mark.parametrize("seed", range(3))
def test_random_faults_leave_the_catalog_of_a_clean_run(blindata, connect, tmp_path, seed):
    blindata.unique, blindata.page_cap = False, 7
    blindata.fail_at_random(0.1, seed)
    layers = s.warehouse(tables=12, columns=5, datasets=3)
    clean = export(s.populate(SqliteCatalog(tmp_path / "clean.db"), layers))
    assert export(s.populate(connect(oauth=True), layers)) == clean
    assert sum(map(len, blindata.objects.values())) == sum(map(len, layers))
