import pytest
from hypothesis import given
from hypothesis import strategies as st

from dataform_catalog.catalog.objects import Entity, EntityKey
from dataform_catalog.publish.layers.descriptions import Texts, describe
from dataform_catalog.publish.plan import Plan
from dataform_catalog_tests.graphs import table


@pytest.fixture(params=["dataform", "keepEdits"])
def either(world, request):
    world.configure(catalog={"descriptions": request.param})
    return world


@pytest.fixture
def keeping(world):
    world.configure(catalog={"descriptions": "keepEdits"})
    return world


def described(world, dataform=None, bigquery=None):
    world.bigquery.add_table("acme.d.t", {"id": "INT64"}, description=bigquery, descriptions={"id": bigquery})
    world.release(table("d.t", description=dataform, columns=dataform and {"id": dataform}))
    entity = world.settle().entity("d.t")
    assert entity["fields"][0]["description"] == entity["description"]
    return entity["description"]


def edit(world, description):
    world.edit("entities", "t", description=description)
    world.edit("fields", "id", description=description)


def nested(world, **docs):
    world.tables("d.t", customer="STRUCT<email STRING, zip STRING>")
    columns = {name if name == "customer" else f"customer.{name}": text for name, text in docs.items()}
    world.release(table("d.t", columns=columns))
    return world.settle().fields("d.t")["customer"]["description"]


def test_dataforms_description_wins_and_follows_dataform(either):
    assert described(either, "One", "BigQuery's") == "One"
    assert described(either, "Two", "BigQuery's") == "Two"


def test_the_stored_description_is_kept_when_dataform_has_none(either):
    described(either, "One")
    assert described(either, None, "BigQuery's") == "One"


def test_a_copy_of_bigquerys_follows_bigquery_until_someone_edits_it(either):
    assert described(either, None, "One") == "One"
    assert described(either, None, "Two") == "Two"
    edit(either, "Edited")
    assert described(either, None, "Three") == "Edited"
    assert either.report.codes == set()


def test_by_default_dataforms_description_replaces_an_edit_and_the_report_keeps_the_edit(world):
    described(world, "One")
    edit(world, "Edited")
    assert described(world, "One") == "One"
    assert [change["before"]["description"] for change in world.report["changes"]] == ["Edited", "Edited"]


def test_with_keep_edits_an_edited_description_stays(keeping):
    described(keeping, "One")
    edit(keeping, "Edited")
    assert described(keeping, "Two") == "Edited"
    assert len(keeping.report.warnings("DESCRIPTION_KEPT")) == 2


@pytest.mark.parametrize("stored", ["One", "BigQuery's"])
def test_with_keep_edits_text_equal_to_dataforms_or_bigquerys_is_unedited(keeping, stored):
    keeping.crawl("acme.d.t", {"id": "INT64"})
    edit(keeping, stored)
    assert described(keeping, "One", "BigQuery's") == "One"
    assert described(keeping, "Two", "BigQuery's") == "Two"


def test_nested_lines_are_rebuilt_and_never_pile_up(either):
    assert nested(either, customer="Buyer", email="Work\naddress") == "Buyer\n`customer.email`: Work address"
    assert nested(either, zip="Postcode") == "Buyer\n`customer.zip`: Postcode"
    assert nested(either) == "Buyer"


def test_nested_lines_alone_come_and_go(either):
    assert nested(either, email="One") == "`customer.email`: One"
    assert nested(either, email="Two") == "`customer.email`: Two"
    assert nested(either) is None


def test_nested_lines_are_added_to_a_stewards_text_whose_own_lines_stay(world):
    nested(world)
    world.edit("fields", "customer", description="Buyer\n`customer.zip`: By a steward")
    assert nested(world, email="One") == "Buyer\n`customer.zip`: By a steward\n`customer.email`: One"


def test_with_keep_edits_an_edited_nested_line_stays(keeping):
    nested(keeping, email="One")
    keeping.edit("fields", "customer", description="`customer.email`: Edited")
    assert nested(keeping, email="Two") == "`customer.email`: Edited"


words = st.none() | st.sampled_from(["a", "b", " b\n", "two\nlines", "`c.x`: a", " "])
texts = st.builds(
    Texts, words, words, st.none() | st.dictionaries(st.sampled_from(["c.x", "c.y"]), st.just("n"))
)


@given(words, st.lists(st.tuples(texts, st.booleans()), min_size=1, max_size=4))
def test_describing_twice_changes_nothing_whatever_came_before(stored, history):
    entity = Entity(EntityKey("s", "d", "t"), description=stored)
    for given_texts, keep_edits in history:
        entity = describe(entity, given_texts, Plan(), keep_edits=keep_edits)
        assert describe(entity, given_texts, Plan(), keep_edits=keep_edits) == entity
