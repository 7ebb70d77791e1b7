import pytest

from dataform_catalog.catalog.objects import Entity
from dataform_catalog.publish.guard import Guard
from dataform_catalog.publish.plan import Plan
from dataform_catalog_tests.graphs import graph, table
from dataform_catalog_tests.publish.layers.planning import T, codes, configured, snapshot

WHOLE = graph(table("d.t"))


@pytest.mark.parametrize(
    ("read", "filtered", "force", "may_drop"),
    [
        pytest.param(snapshot(dev=WHOLE), [], False, True, id="read whole"),
        pytest.param(snapshot(prod=WHOLE), [], False, True, id="no longer exists"),
        pytest.param(snapshot(prod=WHOLE), ["dev"], True, False, id="filtered out"),
        pytest.param(snapshot(prod=WHOLE, unread=["dev"]), [], True, False, id="unread"),
        pytest.param(snapshot(dev=graph(table("d.t"), errors=["x.sqlx"])), [], True, False, id="errors"),
        pytest.param(snapshot(), [], True, False, id="no environment"),
        pytest.param(snapshot(dev=graph()), [], False, False, id="no actions"),
        pytest.param(snapshot(dev=graph()), [], True, True, id="no actions, forced"),
    ],
)
def test_a_partial_read_only_adds(read, filtered, force, may_drop):
    guard = Guard(read, configured(dataform={"environments": {"exclude": filtered}}), force=force)
    assert guard.may_drop("dev") is may_drop
    assert guard.members({"new"}, {"old"}, "dev") == ({"new"} if may_drop else {"new", "old"})
    assert guard.updates({"a": "1", "b": None}, "dev") == ({"a": "1", "b": None} if may_drop else {"a": "1"})


@pytest.mark.parametrize(
    ("stored", "stale", "force", "allowed"),
    [
        (20, 20, False, True),
        (21, 21, False, False),
        (42, 21, False, True),
        (43, 22, False, False),
        (21, 21, True, True),
    ],
)
def test_more_than_twenty_and_more_than_the_share_wait_for_force(stored, stale, force, allowed):
    guard, plan = Guard(snapshot(dev=WHOLE), configured(), force=force), Plan()
    assert guard.allows_share(plan, "flows", stale=stale, stored=[Entity(T)] * stored) is allowed
    assert codes(plan) == (set() if allowed else {"CLEANUP_REFUSED"})
