"""One object's trouble stays its own, and every write that was sent is told."""

import json
import os
import signal
from dataclasses import replace

import pytest

from dataform_catalog.catalog import oversize
from dataform_catalog.catalog.blindata.calling import transport
from dataform_catalog.catalog.blindata.calling.client import FAILURES_IN_AN_OUTAGE, FEW_TRIES
from dataform_catalog.catalog.objects import UNREADABLE, Result, System
from dataform_catalog.catalog.overlay import Overlay
from dataform_catalog.catalog.protocol import UNCONFIRMED, Change
from dataform_catalog.errors import OutageError
from dataform_catalog.patience import PATIENCE, Patience
from dataform_catalog_tests.catalog import samples as s
from dataform_catalog_tests.graphs import operation, table
from dataform_catalog_tests.standins.server import DRIP, HANG, LOST_ANSWER, RESET

SYSTEMS = [System(f"s{number}") for number in range(FAILURES_IN_AN_OUTAGE + 30)]


@pytest.fixture
def catalog(blindata, connect):
    catalog = s.populate(connect())
    blindata.calls.clear()
    return catalog


def told_until(failure, catalog, changes):
    told = {}
    with pytest.raises(failure):
        catalog.apply(changes, lambda change, outcome: told.update({change.subject.key: outcome}))
    return told


@pytest.mark.usefixtures("ctrl_c")
@pytest.mark.parametrize("fault", [None, HANG])
def test_a_signal_ends_the_writes_and_all_that_landed_is_told(blindata, connect, monkeypatch, fault):
    monkeypatch.setattr(transport, "GRACE_SECONDS", 0.3)

    def interrupt(call):
        if len(blindata.writes) == 20:
            os.kill(os.getpid(), signal.SIGINT)
        return fault if len(blindata.writes) >= 20 else None

    blindata.latency = 0.005
    blindata.faults.append(interrupt)
    told = told_until(KeyboardInterrupt, connect(PATIENCE), [Change(None, system) for system in SYSTEMS])
    assert {raw["name"] for raw in blindata.all("systems")} <= told.keys()
    assert len(told) < len(SYSTEMS)
    assert not fault or UNCONFIRMED in told.values()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_write_whose_answer_is_lost_in_an_outage_is_unconfirmed(blindata, catalog):
    blindata.fail(LOST_ANSWER, when=lambda call: call.method == "PUT")
    blindata.fail(RESET, when=lambda call: blindata.writes)
    change = Change(s.ORDERS, replace(s.ORDERS, description="New"))
    assert told_until(OutageError, catalog, [change]) == {s.ORDERS.key: UNCONFIRMED}


def test_a_server_that_drips_is_an_outage(blindata, connect):
    blindata.fail(DRIP)
    with pytest.raises(OutageError, match="did not answer in time"):
        connect(Patience(timeout=0.05, attempts=2, backoff=0)).systems()


def test_a_rate_limit_is_shared_and_the_work_finishes(blindata, connect):
    blindata.limit_rate(5, seconds=0.1)
    assert s.create(connect(Patience(attempts=2, max_wait=0.1)), *SYSTEMS[:40]) == {}
    assert len(blindata.all("systems")) == 40


def test_a_limit_that_never_lifts_is_not_blamed_on_the_network(blindata, connect):
    blindata.fail(429)
    with pytest.raises(OutageError, match="rate limit") as raised:
        connect().systems()
    assert "network" not in str(raised.value)


@pytest.mark.parametrize("method", ["GET", "PUT"])
def test_an_object_that_always_answers_500_costs_only_itself(blindata, catalog, method):
    uuid = blindata.one("entities", name="orders")["uuid"]
    blindata.fail(500, when=lambda call: call.method == method and uuid in call.path)
    refused = s.apply(catalog, [Change(one, replace(one, description="New")) for one in (s.ORDERS, s.TOTALS)])
    assert refused.keys() == {s.ORDERS.key}
    assert "500" in refused[s.ORDERS.key]
    assert blindata.one("entities", description="New")["name"] == "totals"


def test_a_server_that_refuses_with_500_is_not_waited_for_at_each_object(blindata, connect):
    blindata.fail(500, when=lambda call: b"bad" in call.body)
    catalog = connect(Patience(backoff=0))
    for name in ("bad", "good"):
        s.create(catalog, System(name))
    blindata.calls.clear()
    assert s.create(catalog, System("bad too")).keys() == {"bad too"}
    assert len(blindata.writes) == FEW_TRIES


def test_a_result_that_always_answers_500_costs_only_itself(blindata, catalog):
    results = [Result(s.UNIQUE.code, s.NOON.replace(year=2000 + year), True) for year in range(8)]
    blindata.fail(500, when=lambda call: b"2003-03" in call.body)
    assert s.create(catalog, *results).keys() == {results[3].key}


@pytest.mark.parametrize("failing", [("POST",), ("POST", "GET")])
def test_500_for_everything_is_still_an_outage(blindata, connect, failing):
    blindata.fail(500, when=lambda call: call.method in failing)
    with pytest.raises(OutageError, match="500"):
        s.create(connect(), *SYSTEMS)
    assert len(blindata.writes) < (FEW_TRIES + 1) * FAILURES_IN_AN_OUTAGE


@pytest.mark.parametrize("doomed", range(3))
@pytest.mark.parametrize("wrap", [lambda catalog: catalog, Overlay])
def test_of_flows_that_share_a_name_the_very_one_is_removed(blindata, connect, doomed, wrap):
    blindata.unique = False
    ends = [s.COLUMN_FLOW, s.TABLE_FLOW, s.TABLE_FLOW]
    flows = [
        replace(flow, name="mine", properties={"dataformActionId": a})
        for flow, a in zip(ends, "aab", strict=True)
    ]
    s.populate(connect(), [*s.LAYERS[:3], flows])
    catalog = wrap(connect())
    assert s.remove(catalog, flows.pop(doomed)) == {}
    assert sorted(catalog.flows(s.SCOPE), key=flows.index) == flows


def test_a_forbidden_object_is_not_taken_for_removed(blindata, catalog):
    blindata.unique = False
    blindata.forbidden |= {blindata.one("entities", name="orders")["uuid"], *blindata.objects["flows"]}
    refusals = (
        s.update(catalog, s.ORDERS, type="VIEW"),
        s.create(catalog, s.ORDERS),
        s.remove(catalog, s.TABLE_FLOW),
    )
    assert ["403" in reason for refused in refusals for reason in refused.values()] == [True] * 3
    assert blindata.writes == []
    assert s.create(catalog, replace(s.ID, key=s.ID.key._replace(name="new"))) == {}


def test_an_object_whose_properties_are_forbidden_says_so_and_is_not_doubled(blindata, connect, catalog):
    blindata.unique, blindata.lists_omit_properties = False, True
    renamed = blindata.edit("flows", blindata.one("flows", name=s.TABLE_FLOW.name), name="A steward's")
    blindata.forbidden |= {renamed["uuid"], *blindata.objects["systems"]}
    fresh = connect()
    assert (
        fresh.systems()[0].properties
        == s.by_key(fresh.flows())["A steward's"].properties
        == {UNREADABLE: "true"}
    )
    assert len(s.create(fresh, s.TABLE_FLOW, replace(s.ACME, name="acme again"))) == 2
    assert blindata.writes == []


def test_a_flow_between_forbidden_objects_does_not_look_gone(blindata, connect, catalog):
    blindata.bare_links = True
    blindata.forbidden |= {
        uuid for kind in ("systems", "entities", "fields") for uuid in blindata.objects[kind]
    }
    assert s.by_key(connect().flows(s.SCOPE)) == s.by_key([s.TABLE_FLOW, s.COLUMN_FLOW])


@pytest.mark.parametrize("versions", ["etag", "attribute"])
def test_a_version_check_keeps_an_edit_made_just_before_the_put(blindata, catalog, versions):
    blindata.versions, edits = versions, [{"description": "A steward's", "teamCode": "sales"}]

    def steward_steps_in(call):
        if call.method == "PUT" and edits:
            blindata.edit("entities", blindata.one("entities", name="orders"), **edits.pop())

    blindata.faults.append(steward_steps_in)
    assert s.update(catalog, s.ORDERS, description="Dataform's", type="VIEW") == {}
    assert blindata.one(
        "entities", name="orders", tableType="VIEW", description="A steward's", teamCode="sales"
    )


def test_an_etag_that_a_proxy_spoils_does_not_block_updates(blindata, catalog):
    blindata.versions = "etag"
    blindata.fail(412, when=lambda call: "If-Match" in call.headers)
    assert s.update(catalog, s.ORDERS, type="VIEW") == {}


@pytest.mark.parametrize("ignored", [{}, {"flows": ["additionalProperties"]}])
def test_a_removed_flow_comes_back_with_its_team_and_links(blindata, connect, ignored):
    blindata.ignored = ignored
    s.populate(connect())
    theirs = {"team": {"code": "sales"}, "logicalFields": [{"uuid": "term"}]}
    old = blindata.edit("flows", blindata.one("flows", name=s.TABLE_FLOW.name), **theirs)
    saved = []
    connect().apply([Change(s.TABLE_FLOW, None)], lambda *outcome: None, saved.extend)
    assert s.apply(connect(), [Change(None, change.before, change.whole) for change in saved]) == {}
    assert blindata.one("flows", name=s.TABLE_FLOW.name) | {"uuid": old["uuid"]} == old


@pytest.mark.parametrize(
    ("obj", "name"), [(s.COLUMN_FLOW, "dataformFieldPaths"), (s.AMOUNT, "dataformFormula")]
)
@pytest.mark.parametrize("ignored", [{}, {"flows": ["additionalProperties"]}])
def test_a_value_that_is_too_long_is_left_out_and_not_sent_again(blindata, connect, obj, name, ignored):
    def read():
        return s.by_key([*connect().flows(), *connect().fields([s.ORDERS.key])])[obj.key]

    blindata.ignored, blindata.longest_value = ignored, 255
    catalog = s.populate(connect())
    s.remove(catalog, s.COLUMN_FLOW)
    desired = replace(obj, properties={"dataformEvidence": "SQL", name: "x" * 300})
    assert s.create(catalog, desired) == {}
    stored = read()
    assert stored.properties.keys() == {"dataformEvidence", oversize.TOO_LONG}
    assert oversize.fit(stored, desired) == stored
    short = replace(stored, properties={**stored.properties, name: "x"})
    assert s.apply(catalog, [Change(stored, oversize.fit(stored, short))]) == {}
    assert read().properties == {"dataformEvidence": "SQL", name: "x"}


@pytest.mark.parametrize("status", [409, 500])
def test_a_refusal_that_may_be_about_anything_costs_no_short_value(blindata, catalog, status):
    blindata.fail(status, when=lambda call: b'"name": "dataformFormula"' in call.body)
    assert s.update(catalog, s.AMOUNT, properties={"dataformFormula": "a + b"}).keys() == {s.AMOUNT.key}
    assert s.update(catalog, s.AMOUNT, properties={"dataformFormula": "a + b" * 100}) == {}


def test_a_sync_leaves_out_only_what_is_too_long_and_the_next_writes_nothing(new_world):
    world = new_world(longest_value=255)
    world.configure(capabilities={"formulas": "full"})
    world.tables("raw.a")
    world.tables("d.t", id="INT64", many="STRING")
    fields = ", ".join(f"id + {number} as field_{number}" for number in range(40))
    world.release(table("d.t", f"select id + 1 as id, struct({fields}) as many from raw.a"))
    exported = world.settle()
    assert [warning["code"] for warning in world.report["warnings"]] == ["VALUE_TOO_LONG"] * 2
    assert exported.fields("d.t")["id"]["properties"]["dataformFormula"] == "id + 1"
    assert oversize.refused(exported.fields("d.t")["many"]["properties"]).keys() == {"dataformFormula"}
    assert oversize.refused(exported.column_flows["a.id > t.many"]).keys() == {"dataformFieldPaths"}


def test_lists_that_grow_with_a_project_cost_no_object_and_impact_says_what_it_lacks(new_world):
    world = new_world(longest_value=255)
    columns = [f"a_rather_long_column_{number}" for number in range(20)]
    world.tables("raw.a", id="INT64", **dict.fromkeys(columns, "BOOL"))
    world.tables("d.t")
    others = [operation(f"d.step_{number}", "select id from raw.a") for number in range(25)]
    world.release(table("d.t", f"select id from raw.a where {' and '.join(columns)}"), *others)
    assert "a.id > t.id" in world.settle().column_flows
    assert {warning["code"] for warning in world.report["warnings"]} == {"VALUE_TOO_LONG"}
    answer = json.loads(world.run("impact", f"acme.raw.a.{columns[0]}", "--json").stdout)
    assert "VALUE_TOO_LONG" in {gap["code"] for gap in answer["gaps"]}
