"""Counts of calls. Time and memory are the benchmarks' business."""

import cProfile
import pstats

import pytest

from dataform_catalog_tests.graphs import table, unique_key

TABLES = 100


def release(world, description="One", commit="c0ffee"):
    chain = [table(f"d.t{n}", f"select id from d.t{n - 1}") for n in range(1, TABLES)]
    world.release(table("d.t0", description=description), *chain, unique_key("d.t0", "id"), commit=commit)


@pytest.fixture
def synced(world):
    world.tables(*(f"d.t{n}" for n in range(TABLES)))
    release(world)
    world.sync()
    return world


def test_a_first_sync_costs_a_call_per_object_and_a_rerun_a_few_reads(synced):
    assert len(synced.blindata.calls) <= 1.1 * sum(map(len, synced.blindata.objects.values()))
    assert len(synced.bigquery.calls) == TABLES
    synced.sync()
    assert synced.blindata.writes == []
    assert len(synced.blindata.calls) <= 0.25 * TABLES


def test_one_changed_description_is_one_write(synced):
    release(synced, description="Two")
    synced.sync()
    assert [call.method for call in synced.blindata.writes] == ["PUT"]


def test_a_new_commit_updates_only_entities(synced):
    release(synced, commit="decade")
    report = synced.sync()
    assert [change["kind"] for change in report["changes"]] == ["entity"] * (TABLES + 1)
    assert len(synced.blindata.writes) == TABLES + 1


def test_a_repositorys_calls_do_not_grow_with_what_others_keep(synced):
    synced.blindata.page_cap = 100
    synced.sync()
    alone = len(synced.blindata.calls)
    names = [f"other.t{n}" for n in range(150)]
    synced.tables(*names)
    synced.release(*(table(name, "select id from other.t0") for name in names), repository="big")
    synced.sync("big")
    synced.sync("shop")
    assert len(synced.blindata.calls) == alone


def test_the_same_sql_for_the_same_table_is_traced_once_in_any_number_of_environments(world):
    world.tables("d.a")
    for environment in ("production", "staging", "dev"):
        world.release(table("d.a"), environment=environment)
    with cProfile.Profile() as profile:
        report = world.sync()
    assert len(report.repository()["environments"]) == 3
    assert pstats.Stats(profile).get_stats_profile().func_profiles["trace_script"].ncalls == "1"
