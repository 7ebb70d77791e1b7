from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dataform_catalog.catalog.objects import Entity, EntityKey, Field, FieldKey
from dataform_catalog.publish.layers.descriptions import Texts, describe
from dataform_catalog.publish.plan import Plan


class Described:
    """One field, described run after run."""

    def __init__(self, keep_edits):
        self.keep_edits = keep_edits
        self.field = Field(FieldKey(EntityKey("s", "d", "t"), "customer"))

    def run(self, texts):
        self.plan = Plan()
        self.field = describe(self.field, texts, self.plan, keep_edits=self.keep_edits)
        return self.field.description


@pytest.fixture(params=[False, True], ids=["dataform", "keepEdits"])
def either(request):
    return Described(request.param)


@pytest.fixture
def keeping():
    return Described(keep_edits=True)


def described(subject, dataform=None, bigquery=None):
    return subject.run(Texts(dataform, bigquery))


def edit(subject, description):
    subject.field = replace(subject.field, description=description)


def nested(subject, customer=None, **docs):
    return subject.run(Texts(customer, None, {f"customer.{name}": text for name, text in docs.items()}))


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
    assert either.plan.warnings == []


def test_with_keep_edits_an_edited_description_stays(keeping):
    described(keeping, "One")
    edit(keeping, "Edited")
    assert described(keeping, "Two") == "Edited"
    assert [warning.code for warning in keeping.plan.warnings] == ["DESCRIPTION_KEPT"]


@pytest.mark.parametrize("stored", ["One", "BigQuery's"])
def test_with_keep_edits_text_equal_to_dataforms_or_bigquerys_is_unedited(keeping, stored):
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


def test_nested_lines_are_added_to_a_stewards_text_whose_own_lines_stay():
    subject = Described(keep_edits=False)
    edit(subject, "Buyer\n`customer.zip`: By a steward")
    assert nested(subject, email="One") == "Buyer\n`customer.zip`: By a steward\n`customer.email`: One"


def test_with_keep_edits_an_edited_nested_line_stays(keeping):
    nested(keeping, email="One")
    edit(keeping, "`customer.email`: Edited")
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
