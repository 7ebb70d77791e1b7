import pytest

from dataform_catalog_tests.graphs import operation, table

PROCEDURE = "create or replace procedure lib.load() begin insert into d.t select id from d.source; end"


def test_a_routine_gets_dataforms_description_and_bigquerys_definition(world):
    world.bigquery.add_routine("acme.lib.load", "BEGIN SELECT 1; END", description="BigQuery's")
    world.tables("d.t", "d.source")
    world.release(operation("lib.load", PROCEDURE, description="Loads", has_output=True))
    export = world.settle()
    key = {"system": "acme", "schema": "lib", "name": "load"}
    assert export["routines"] == [
        key | {"type": "PROCEDURE", "definition": "BEGIN SELECT 1; END", "description": "Loads"}
    ]
    assert export["flows"] == []


@pytest.mark.parametrize(
    "sql",
    [
        "create function other.lib.f(x int64) as (x) options (description = 'Doubles')",
        "create table function other.lib.f(x int64) options (description = 'Doubles') as select x",
        "create aggregate function other.lib.f(x int64) as (sum(x)) options (description = 'Doubles')",
    ],
)
def test_a_function_that_bigquery_lacks_is_taken_from_its_statement(world, sql):
    world.release(operation("ops.functions", sql))
    (routine,) = world.settle()["routines"]
    assert list(routine.values()) == ["other", "lib", "f", "FUNCTION", sql, "Doubles"]


def test_a_routine_that_a_crawl_cataloged_is_never_overwritten(world):
    system = world.blindata.seed("systems", name="acme")
    before = world.blindata.seed("routines", system=system, schema="lib", name="load", definition="Crawled")
    world.release(operation("lib.load", PROCEDURE, description="Loads"))
    world.settle()
    assert world.blindata.all("routines") == [before]


def test_temp_routines_are_only_counted(world):
    for environment in ("production", "dev"):
        world.release(table("d.t", preOps=["create temp function f() as (1)"]), environment=environment)
    assert world.settle()["routines"] == []
    assert world.report.repository()["tempRoutines"] == 1


def test_a_disabled_operations_routine_is_added_only_if_it_exists(world):
    world.release(operation("lib.load", PROCEDURE, disabled=True))
    assert world.settle()["routines"] == []
    world.bigquery.add_routine("acme.lib.load")
    assert len(world.settle()["routines"]) == 1
