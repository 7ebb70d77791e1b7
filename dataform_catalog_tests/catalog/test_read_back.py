"""A tenant that ignores what it does not know is found out, and adapted to."""

from contextlib import closing
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dataform_catalog.catalog.blindata.marked_lines import MARK, split_lines, with_lines
from dataform_catalog.catalog.objects import System
from dataform_catalog.catalog.protocol import UNCONFIRMED, Change
from dataform_catalog.errors import InputError, SyncError
from dataform_catalog_tests.catalog import samples as s
from dataform_catalog_tests.graphs import table
from dataform_catalog_tests.standins.blindata import LINKS
from dataform_catalog_tests.standins.server import Answer
from dataform_catalog_tests.world import World

WITHOUT_PROPERTIES = {"flows": ["additionalProperties"]}
FLOW = replace(s.COLUMN_FLOW, properties={"dataformActionId": "a", "dataformTransformation": "IDENTITY"})


def flows(count, like=FLOW):
    return [replace(like, name=f"flow {number}") for number in range(count)]


def is_read_by_uuid(call):
    return call.method == "GET" and not call.query


@pytest.fixture
def catalog(blindata, connect):
    catalog = s.populate(connect(), s.LAYERS[:3])
    blindata.calls.clear()
    return catalog


@pytest.mark.parametrize("attribute", ["scope", "fromPhysicalField", "toPhysicalField", "description"])
def test_a_flow_that_lost_an_attribute_is_taken_back_and_no_more_are_sent(blindata, catalog, attribute):
    blindata.ignored = {"flows": [attribute]}
    told = []
    with pytest.raises(SyncError, match=f"did not keep {attribute}.*taken back"):
        catalog.apply([Change(None, flow) for flow in flows(20)], lambda *outcome: told.append(outcome))
    assert [call.method for call in blindata.writes] == ["POST", "DELETE"]
    assert blindata.all("flows") == told == []


@pytest.mark.parametrize("status", [403, 500])
def test_a_first_object_that_cannot_be_read_back_costs_only_itself(blindata, connect, catalog, status):
    def is_the_first(call):
        first = blindata.all("flows", name="flow 0") + blindata.all("entities", name="t0")
        return is_read_by_uuid(call) and any(raw["uuid"] in call.path for raw in first)

    blindata.fail(status, when=is_the_first)
    assert s.create(catalog, *flows(5)).keys() == {"flow 0"}
    assert len(blindata.all("flows")) == 4
    tables = [replace(s.ORDERS, key=s.ORDERS.key._replace(name=f"t{number}")) for number in range(3)]
    assert s.create(connect(), *tables) == {tables[0].key: UNCONFIRMED}


def test_a_tenant_that_shows_no_flow_gets_none(blindata, catalog):
    blindata.fail(403, when=is_read_by_uuid)
    with pytest.raises(SyncError, match="could not be verified"):
        s.create(catalog, *flows(5))
    assert [call.method for call in blindata.writes] == ["POST", "DELETE"] * 2


def test_a_table_flow_proves_nothing_of_column_flows(blindata, catalog):
    blindata.ignored = {"flows": ["toPhysicalField"]}
    assert s.create(catalog, replace(s.TABLE_FLOW, description="Text")) == {}
    with pytest.raises(SyncError, match="toPhysicalField"):
        s.create(catalog, FLOW)


@pytest.mark.parametrize(
    ("resource", "attribute"),
    [
        ("systems", "additionalProperties"),
        ("entities", "schema"),
        ("entities", "tableType"),
        ("fields", "ordinalPosition"),
        ("routines", "definition"),
        *(("checks", link) for link in LINKS["checks"] if link != "qualitySuite"),
    ],
)
def test_any_other_object_that_lost_an_attribute_is_the_only_one_sent(blindata, connect, resource, attribute):
    blindata.ignored = {resource: [attribute]}
    with pytest.raises(SyncError, match=f"did not keep {attribute}"):
        s.populate(connect())
    assert len(blindata.all(resource)) == 1


def test_an_attribute_that_the_first_object_lacked_is_read_back_when_it_is_first_sent(blindata, connect):
    blindata.ignored = {"systems": ["technology"]}
    catalog = s.populate(connect(), [[System("bare")]])
    with pytest.raises(SyncError, match="technology"):
        s.create(catalog, System("also bare"), s.ACME)


def test_an_update_that_is_ignored_is_found_out(blindata, catalog):
    blindata.fail(Answer(200, {}), when=lambda call: call.method == "PUT")
    with pytest.raises(SyncError, match="did not keep description"):
        s.update(catalog, s.ORDERS, description="New")


def test_an_update_that_erases_a_team_is_told_and_is_the_last(blindata, catalog):
    orders = blindata.edit("entities", blindata.one("entities", name="orders"), team={"code": "sales"})
    received = blindata._received
    blindata._received = lambda resource, body: received(resource, body) | {"team": None}
    changes = [Change(entity, replace(entity, description="New")) for entity in (s.ORDERS, s.TOTALS)]
    told = []
    with pytest.raises(SyncError, match="did not keep team"):
        catalog.apply(changes, lambda *outcome: told.append(outcome))
    assert told == [(changes[0], None)]
    assert blindata.one("entities", description="New")["uuid"] == orders["uuid"]


def test_the_clients_of_one_run_share_their_read_backs(blindata, catalog):
    s.create(catalog, *flows(10))
    with closing(catalog.fresh()) as second:
        s.create(second, replace(FLOW, name="of another repository"))
    assert sum(map(is_read_by_uuid, blindata.calls)) == 1


@pytest.mark.parametrize(
    ("renamed", "message"),
    [
        ({"fromEntity": "x"}, r"dataFlows\.fromEntity.*fromPhysicalEntity"),
        ({"scope": "name"}, "two attributes"),
    ],
)
def test_a_wrong_renaming_is_an_input_error(connect, renamed, message):
    with pytest.raises(InputError, match=message):
        connect(attributes={"dataFlows": renamed})


def test_a_key_that_is_spelled_like_a_renamed_one_survives(blindata, connect):
    blindata.seed("systems", name="acme", notes="Ours", description="Something else")
    catalog = connect(attributes={"systems": {"description": "notes"}})
    s.update(catalog, *catalog.systems(), description="New")
    assert blindata.one("systems", notes="New")["description"] == "Something else"


@given(st.none() | st.text(min_size=1), st.dictionaries(st.sampled_from(["a", "dataformB"]), st.text()))
@settings(max_examples=100, derandomize=True)
def test_marked_lines_give_back_any_text_and_properties(text, properties):
    assert split_lines(with_lines(text, properties) or "") == (text, properties)


def test_without_properties_a_stewards_text_stays_above_the_lines(blindata, connect, catalog):
    blindata.ignored = WITHOUT_PROPERTIES
    s.create(catalog, *flows(10))
    assert len(blindata.writes) == 11
    raw = blindata.one("flows", name="flow 3")
    edited = raw["description"].replace("Sums", "Checked\nby Ann").replace("\n", " \r\n") + "\r\nP.S."
    blindata.edit("flows", raw, description=edited)
    fresh = connect()
    before = s.by_key(fresh.flows(s.SCOPE))["flow 3"]
    assert before.properties == FLOW.properties
    s.update(fresh, before, properties={"dataformActionId": "a"})
    text, _, lines = blindata.one("flows", name="flow 3")["description"].rpartition("\n\n")
    assert (text.split(), lines) == (["Checked", "by", "Ann", "P.S."], f'{MARK} dataformActionId="a"')


def test_a_tenant_that_refuses_properties_on_flows_gets_lines_too(blindata, connect, catalog):
    refusal = blindata.error(400, 'JSON parse error: Unrecognized field "additionalProperties"')
    blindata.fail(refusal, when=lambda call: b"additionalProperties" in call.body)
    assert s.create(catalog, *flows(3)) == {}
    assert s.by_key(connect().flows()) == s.by_key(flows(3))


@pytest.mark.parametrize(("lost", "unique"), [("additionalProperties", False), ("scope", True)])
def test_a_flow_that_was_stored_without_an_attribute_is_completed_not_doubled(
    blindata, connect, catalog, lost, unique
):
    s.create(catalog, FLOW)
    blindata.edit("flows", blindata.one("flows"), **{lost: None})
    blindata.ignored, blindata.unique = WITHOUT_PROPERTIES, unique
    fresh = connect()
    fresh.flows(s.SCOPE)
    assert s.create(fresh, FLOW) == {}
    assert connect().flows() == [FLOW]


def test_commands_answer_alike_on_a_tenant_whose_flows_hold_no_properties(tmp_path):
    def answers(**switches):
        with World(tmp_path, **switches) as world:
            world.tables("raw.a", "d.t", "d.u", id="INT64", email="STRING")
            first = table("d.t", "select id, lower(email) email from raw.a")
            world.release(first, table("d.u", "select id, email from d.t"))
            world.settle()
            world.release(first, table("d.u", "select id, '' email from d.t where email > ''"))
            exported = world.settle()
            assert exported.column_flows["a.email > t.email"]["dataformTransformation"] == "TRANSFORMATION"
            assert "t.email > u.email" not in exported.column_flows
            return exported, world.run("impact", "acme.raw.a.email", "--json").stdout

    assert answers(ignored=WITHOUT_PROPERTIES, unique=False) == answers()


def test_a_first_flow_whose_lines_are_too_long_is_stored_without_its_paths(blindata, connect, catalog):
    blindata.ignored, blindata.longest_value = WITHOUT_PROPERTIES, 255
    assert (
        s.create(catalog, replace(FLOW, properties={**FLOW.properties, "dataformFieldPaths": "x" * 300}))
        == {}
    )
    assert connect().flows()[0].properties.keys() == {*FLOW.properties, "dataformTooLong"}
