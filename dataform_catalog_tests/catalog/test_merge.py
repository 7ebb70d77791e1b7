"""A write never takes away what it did not see."""

from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from dataform_catalog.catalog.merge import DESCRIPTION_HASH, fill, merge
from dataform_catalog.catalog.objects import Entity, System
from dataform_catalog_tests.catalog.samples import ACME, ORDERS

texts = st.sampled_from([None, "x", "y", "z"])
properties = st.dictionaries(st.sampled_from("abc"), st.sampled_from("123"))
entities = st.builds(Entity, st.just(ORDERS.key), texts, texts, properties)
quick = settings(derandomize=True, deadline=None, database=None)


@quick
@given(entities, entities)
def test_without_another_writer_an_update_gives_what_was_asked(before, after):
    assert merge(before, before, after) == after


@quick
@given(entities, entities, entities)
def test_an_update_keeps_what_it_did_not_see_and_can_be_repeated(stored, before, after):
    merged = merge(stored, before, after)
    assert merge(merged, before, after) == merged
    if stored.description not in (None, before.description):
        assert merged.description == stored.description
    for name in "abc":
        source = stored if before.properties.get(name) == after.properties.get(name) else after
        assert merged.properties.get(name) == source.properties.get(name)


@quick
@given(entities, entities)
def test_a_late_create_replaces_nothing(stored, created):
    filled = fill(stored, created)
    assert filled.type == (stored.type or created.type)
    assert filled.properties == {**created.properties, **stored.properties}


def test_the_hash_stays_with_the_description_that_stays():
    stored = replace(ORDERS, description="Theirs", properties={DESCRIPTION_HASH: "theirs"})
    ours = replace(ORDERS, description="Ours", properties={DESCRIPTION_HASH: "ours"})
    assert merge(stored, ORDERS, ours) == stored
    assert fill(ORDERS, ours) == ORDERS


def test_another_jobs_system_gains_only_the_property():
    assert fill(System("acme"), ACME) == System("acme", properties=ACME.properties)
