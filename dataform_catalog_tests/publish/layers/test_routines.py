import pytest

from dataform_catalog.bigquery.metadata import RoutineMetadata
from dataform_catalog.catalog.objects import EntityKey, Routine
from dataform_catalog.names import TableName
from dataform_catalog.publish.layers.routines import count_temp_routines
from dataform_catalog_tests.graphs import graph, operation, table
from dataform_catalog_tests.publish.layers.planning import Planning, snapshot

LOAD = EntityKey("acme", "lib", "load")
PROCEDURE = "create or replace procedure lib.load() begin insert into d.t select id from d.source; end"
IN_BIGQUERY = {TableName(*LOAD): RoutineMetadata("PROCEDURE", "BEGIN SELECT 1; END", "BigQuery's")}


def test_a_routine_gets_dataforms_description_and_bigquerys_definition():
    planning = Planning(operation("lib.load", PROCEDURE, description="Loads"), routines=IN_BIGQUERY)
    assert planning.new_routines == [Routine(LOAD, "PROCEDURE", "BEGIN SELECT 1; END", "Loads")]


@pytest.mark.parametrize(
    "sql",
    [
        "create function other.lib.f(x int64) as (x) options (description = 'Doubles')",
        "create table function other.lib.f(x int64) options (description = 'Doubles') as select x",
        "create aggregate function other.lib.f(x int64) as (sum(x)) options (description = 'Doubles')",
    ],
)
def test_a_function_that_bigquery_lacks_is_taken_from_its_statement(sql):
    expected = Routine(EntityKey("other", "lib", "f"), "FUNCTION", sql, "Doubles")
    assert Planning(operation("ops.functions", sql)).new_routines == [expected]


def test_a_routine_that_a_crawl_cataloged_is_never_overwritten():
    assert Planning(operation("lib.load", PROCEDURE), stored=[Routine(LOAD)]).new_routines == []


def test_temp_routines_are_only_counted_and_once_for_all_environments():
    compiled = graph(table("d.t", preOps=["create temp function f() as (1)"]))
    planning = Planning(read=snapshot(production=compiled, dev=compiled))
    assert (planning.new_routines, count_temp_routines(planning.pipeline)) == ([], 1)


def test_a_disabled_operations_routine_is_added_only_if_it_exists():
    action = operation("lib.load", PROCEDURE, disabled=True)
    assert [len(Planning(action, routines=found).new_routines) for found in ({}, IN_BIGQUERY)] == [0, 1]
