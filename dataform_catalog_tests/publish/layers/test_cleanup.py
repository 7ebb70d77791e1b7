from datetime import UTC, datetime, timedelta

import pytest

from dataform_catalog.catalog.objects import End, Entity, EntityKey, Flow
from dataform_catalog.publish.layers.cleanup import plan_process_cleanup
from dataform_catalog_tests.graphs import graph, operation, table
from dataform_catalog_tests.publish.layers.planning import SHOP, Planning, snapshot

NOW = datetime(2026, 3, 10, tzinfo=UTC)
KEY = EntityKey("Google Dataform", "acme.shop", "ops.old")


def stored_operation(**more):
    written = {"dataformRepository": str(SHOP), "dataformEnvironments": "production"}
    return Entity(KEY, "DATAFORM_OPERATIONS", properties=written | more)


def missing_for(days):
    return stored_operation(dataformMissingSince=f"{NOW - timedelta(days):%Y-%m-%dT%H:%M:%SZ}")


def clean(stored, *actions, flows=(), errors=()):
    planning = Planning(read=snapshot(production=graph(table("d.t"), *actions, errors=errors)))
    return plan_process_cleanup(planning.pipeline, planning.guard, [stored], lambda: flows, NOW)


def results(plan):
    return [change.after for stage in plan.stages.values() for change in stage]


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        pytest.param(stored_operation(), [missing_for(0)], id="marked"),
        pytest.param(missing_for(6.9), [], id="within the grace period"),
        pytest.param(missing_for(7), [None], id="removed"),
        pytest.param(stored_operation(dataformMissingSince="soon"), [missing_for(0)], id="unreadable mark"),
    ],
)
def test_a_deleted_operation_is_marked_and_removed_after_its_grace(stored, expected):
    assert results(clean(stored)) == expected


def test_an_operation_that_still_exists_stays():
    assert results(clean(missing_for(30), operation("ops.old", "select 1"))) == []


def test_a_compilation_with_errors_removes_nothing():
    assert results(clean(missing_for(30), errors=["old.sqlx"])) == []


def test_a_stewards_entity_on_the_dataform_system_stays():
    assert results(clean(Entity(KEY, "DATAFORM_OPERATIONS"))) == []


def test_a_process_entity_that_a_stewards_flow_uses_stays():
    plan = clean(missing_for(30), flows=[Flow("By hand", None, End("acme"), End(*KEY))])
    (warning,) = plan.warnings
    assert (results(plan), warning.code, "By hand" in warning.message) == ([], "CLEANUP_REFUSED", True)
