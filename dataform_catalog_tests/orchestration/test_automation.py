import time
from types import SimpleNamespace

import pytest
from dagster import DagsterError, DagsterInstance, DagsterRunStatus, build_schedule_context

from dataform_catalog.orchestration import history, releases, sensor, ticks
from dataform_catalog_tests.graphs import graph, table, write_graph
from dataform_catalog_tests.orchestration.support import LAYERS, Location, deploy, error_shown, failures, key
from dataform_catalog_tests.standins.server import STALL
from dataform_catalog_tests.world import resource_name


@pytest.fixture
def location(world):
    """Dagster evaluates ticks only on an instance that is stored."""
    deploy(world.folder)
    with DagsterInstance.from_config(str(world.folder)) as instance:
        yield Location(world, instance)


@pytest.fixture(autouse=True)
def two_repositories(world):
    for name in ("lake", "shop"):
        world.release(table(f"mart.{name}"), repository=name)


@pytest.fixture
def wait(monkeypatch):
    """Sets the sensor's clock that many minutes ahead."""

    def set_ahead(minutes):
        for module in (sensor, history):
            clock = SimpleNamespace(time=lambda: time.time() + 60 * minutes, monotonic=time.monotonic)
            monkeypatch.setattr(module, "time", clock)

    return set_ahead


def schedule_tick(location, name="dataform_sweep"):
    defs = location.defs
    with build_schedule_context(location.instance, repository_def=defs.get_repository_def()) as context:
        return defs.resolve_schedule_def(name).evaluate_tick(context).run_requests


def add_local(world, *names):
    for name in names:
        write_graph(world.folder / f"{name}.json", graph(table(f"mart.{name}")))
    local = [{"name": name, "environments": {"production": {"path": f"{name}.json"}}} for name in names]
    world.configure(dataform={"local": local})


@pytest.mark.parametrize(("embedded", "status"), [(True, "RUNNING"), (False, "STOPPED")])
def test_only_the_embedded_catalog_is_synced_unasked(new_world, new_location, embedded, status):
    world = new_world(embedded=embedded)
    world.configure(sync={"schedule": "0 3 * * *"})
    defs = new_location(world).defs
    assert [one.default_status.value for one in (*defs.sensors, *defs.schedules)] == [status, status]


def test_a_tick_adds_and_requests_repositories_without_reading_one(world, location):
    assert location.requested() == [key("lake"), key("shop")]
    assert location.partitions == {key("lake"), key("shop")}
    assert all(call.path.endswith("/repositories") for call in world.dataform.calls)


def test_a_repository_is_due_after_the_interval_under_a_new_run_key(location, wait):
    first = location.tick().run_requests[1]
    location.record_run("shop")
    wait(59)
    assert location.requested() == [key("lake")]
    wait(61)
    second = location.tick().run_requests[1]
    assert second.partition_key == first.partition_key
    assert second.run_key != first.run_key


def test_a_failed_repository_is_tried_again_within_the_hour(world, location, wait):
    world.configure(sync={"intervalMinutes": 1440})
    location.record_run("lake")
    location.record_run("shop", DagsterRunStatus.FAILURE)
    assert location.requested() == []
    wait(61)
    assert location.requested() == [key("shop")]


@pytest.mark.parametrize("status", ["QUEUED", "STARTING", "STARTED", "CANCELING"])
def test_runs_never_pile_up(location, wait, status):
    location.record_run("shop", DagsterRunStatus[status], only=["fields"])
    location.record_run("shop")
    wait(10_000)
    assert location.requested() == [key("lake")]


def test_a_run_that_was_never_submitted_does_not_block_for_ever(world, location, wait):
    world.configure(sync={"intervalMinutes": 1})
    location.record_run("shop", DagsterRunStatus.NOT_STARTED)
    wait(30)
    assert key("shop") not in location.requested()
    wait(61)
    assert key("shop") in location.requested()


def test_one_layer_alone_does_not_put_off_a_sync(location):
    location.record_run("shop", only=["fields"])
    assert key("shop") in location.requested()


def test_many_runs_of_one_layer_do_not_hide_the_last_whole_sync(location):
    location.record_run("shop")
    for _ in range(12):
        location.record_run("shop", only=["fields"])
    assert location.requested() == [key("lake")]


def test_another_catalogs_runs_neither_count_nor_block(world, location):
    location.record_run("lake")
    location.record_run("shop", DagsterRunStatus.STARTED)
    world.configure(dagster={"name": "sales"})
    assert location.requested() == [key("lake"), key("shop")]
    location.record_run("lake", job="sales_sync_repository")
    location.record_run("shop", DagsterRunStatus.STARTED, job="sales_sync_repository")
    assert location.requested() == []


def test_a_tick_is_capped_and_serves_the_oldest_first(world, location, wait):
    for number in range(24):
        world.dataform.add_repository(resource_name(f"new{number}"))
    location.record_run("shop")
    time.sleep(1.1)  # SQLite keeps a run's time to the second.
    location.record_run("lake")
    wait(61)
    requested = location.requested()
    assert (len(requested), requested[-1]) == (25, key("shop"))
    assert len(location.partitions) == 26


@pytest.mark.parametrize(
    ("change", "left"),
    [
        ({"repositories": {"exclude": ["shop"]}}, {key("lake")}),
        ({"locations": ["us"]}, set()),
        ({"projects": []}, set()),
        ({"repositories": {"exclude": ["shop"]}, "retired": ["shop"]}, {key("lake")}),
    ],
)
def test_a_repository_that_is_filtered_out_is_retired(world, location, change, left):
    location.tick()
    world.configure(dataform=change)
    assert set(location.requested()) - {"discover_repositories"} == location.partitions == left


def test_a_deleted_repository_and_a_mistyped_key_are_retired(world, location):
    location.tick()
    location.instance.add_dynamic_partitions("dataform_repositories", ["typo"])
    world.dataform.delete_repository(resource_name("shop"))
    assert set(location.requested()) == location.partitions == {key("lake")}


@pytest.mark.parametrize("doubt", ["outage", "refusal", "empty listing", "unreachable location"])
def test_no_partition_is_retired_in_doubt(world, location, doubt):
    location.tick()
    world.dataform.delete_repository(resource_name("shop"))
    match doubt:
        case "outage" | "refusal":
            world.dataform.fail(503 if doubt == "outage" else 403)
        case "empty listing":
            world.dataform.delete_repository(resource_name("lake"))
        case "unreachable location":
            world.dataform.unreachable = {"eu"}
    tick = location.tick()
    assert location.partitions == {key("lake"), key("shop")}
    assert tick.run_requests or "acme" in tick.skip_message


@pytest.mark.parametrize("status", [403, 503])
def test_known_repositories_are_requested_when_their_project_cannot_be_listed(world, location, status):
    location.tick()
    world.dataform.fail(status)
    assert location.requested() == [key("lake"), key("shop")]


def test_a_listing_that_hangs_does_not_cost_the_tick(monkeypatch, world, location):
    location.tick()
    add_local(world, "disk")
    world.release(table("mart.unseen"), repository="unseen")
    monkeypatch.setattr(ticks, "DATAFORM_SECONDS", 0.05)
    world.dataform.latency = 0.2
    assert set(location.requested()) == location.partitions == {key("lake"), key("shop"), "acme.local.disk"}


def test_a_local_repository_is_retired_only_when_every_other_is_named(world, location):
    add_local(world, "dropped", "kept")
    location.tick()
    add_local(world, "kept")
    (world.folder / "kept.json").write_text("{")
    assert set(location.requested()) == {key("lake"), key("shop"), "acme.local.kept"}
    assert "acme.local.dropped" in location.partitions
    add_local(world, "kept")
    location.tick()
    assert location.partitions == {key("lake"), key("shop"), "acme.local.kept"}


def test_discovery_adds_what_it_can_and_then_fails(world, location):
    add_local(world, "broken")
    (world.folder / "broken.json").unlink()
    assert "broken.json" in failures(location.discover(may_fail=True))["repositories"]
    assert location.partitions == {key("lake"), key("shop")}


def test_a_mistyped_path_turns_discovery_red_until_it_is_mended(world, location, wait):
    def discover_if_requested():
        for request in location.tick().run_requests:
            if request.job_name == "discover_repositories":
                return location.discover(may_fail=True, tags=request.tags)
        return None

    assert not discover_if_requested()
    add_local(world, "typo")
    (world.folder / "typo.json").unlink()
    assert "typo.json" in error_shown(discover_if_requested(), "repositories")
    assert not discover_if_requested()
    wait(61)
    assert not discover_if_requested().success
    add_local(world, "typo")
    assert discover_if_requested().success
    assert not discover_if_requested()


def test_a_schedule_with_nothing_but_a_mistyped_path_fails(world, location):
    add_local(world, "typo")
    (world.folder / "typo.json").unlink()
    world.configure(dataform={"projects": []}, sync={"schedule": "0 3 * * *"})
    with pytest.raises(DagsterError) as failure:
        schedule_tick(location)
    assert "typo.json" in str(failure.value.__cause__)


class TestOnRelease:
    @pytest.fixture(autouse=True)
    def on_release(self, world):
        world.configure(sync={"onRelease": True})

    def record_sync(self, location, repository):
        location.record_run(repository, tags={"dataform_catalog/commits": '{"production": "c0ffee"}'})

    @pytest.fixture
    def synced(self, location):
        for name in ("lake", "shop"):
            self.record_sync(location, name)

    def test_a_new_commit_is_requested_until_a_whole_sync_has_read_it(self, world, location):
        self.record_sync(location, "lake")
        location.sync(only=LAYERS)
        assert location.requested() == []
        world.release(table("mart.shop"), commit="beef")
        location.sync(only=["repository_snapshot"])
        assert location.requested() == [key("shop")]
        location.sync()
        assert location.requested() == []

    def test_a_commit_is_requested_once_even_if_its_run_fails(self, world, location, synced):
        world.release(table("mart.shop"), commit="beef")
        (request,) = location.tick().run_requests
        assert request.tags["dagster/priority"] == "1"
        location.record_run("shop", DagsterRunStatus.FAILURE, tags=request.tags)
        assert location.requested() == []
        world.release(table("mart.shop"), commit="mended")
        assert location.requested() == [key("shop")]

    def test_a_sync_that_failed_before_it_read_is_no_release(self, location, synced):
        for _ in range(2):
            location.record_run("shop", DagsterRunStatus.FAILURE)
        assert location.requested() == []

    def test_two_catalogs_on_one_instance_each_follow_a_release(self, world, location):
        world.release(table("mart.shop"), commit="beef")
        for name in ("sales", "finance"):
            world.configure(dagster={"name": name}, dataform={"repositories": {"include": ["shop"]}})
            read = {"dataform_catalog/commits": '{"production": "c0ffee"}'}
            location.record_run("shop", job=f"{name}_sync_repository", tags=read)
            (request,) = location.tick().run_requests
            assert request.job_name == f"{name}_sync_repository"
            location.record_run("shop", DagsterRunStatus.FAILURE, job=request.job_name, tags=request.tags)
            assert location.requested() == []

    def test_a_new_environment_counts_unless_it_is_filtered_out(self, world, location, synced):
        world.release(table("mart.shop"), environment="dev")
        assert location.requested() == [key("shop")]
        world.configure(dataform={"environments": {"exclude": ["dev"]}})
        assert location.requested() == []

    def test_it_costs_no_call_when_switched_off(self, world, location, synced):
        world.configure(sync={"onRelease": False})
        world.release(table("mart.shop"), commit="beef")
        assert location.requested() == []
        assert all(call.path.endswith("/repositories") for call in world.dataform.calls)

    @pytest.mark.parametrize("status", [403, 503])
    def test_a_failed_look_stops_neither_others_nor_the_interval(self, world, location, synced, wait, status):
        world.dataform.fail(status, lambda call: "/lake" in call.path)
        world.release(table("mart.shop"), commit="beef")
        assert location.requested() == [key("shop")]
        wait(61)
        assert location.requested() == [key("shop"), key("lake")]

    def test_looks_take_turns(self, monkeypatch, world, location, synced):
        monkeypatch.setattr(releases, "MAX_LOOKS_PER_TICK", 1)
        for name in ("lake", "shop"):
            world.release(table("mart.new"), repository=name, commit="beef")
        assert [location.requested() for _ in range(3)] == [[key("lake")], [key("shop")], [key("lake")]]

    def test_a_look_that_hangs_costs_neither_the_tick_nor_the_next_turn(
        self, monkeypatch, world, location, synced
    ):
        assert location.requested() == []
        monkeypatch.setattr(ticks, "DATAFORM_SECONDS", 2)
        monkeypatch.setattr(releases, "_CONCURRENCY", 1)
        world.dataform.stall_seconds = 3
        world.dataform.fail(STALL, lambda call: "/lake" in call.path)
        assert location.requested() == []
        assert location.cursor == key("lake")


def test_cleanup_is_requested_at_the_interval_when_enabled(world, location, wait):
    job = "clean_gone_repositories"
    assert job not in location.requested()
    world.configure(cleanup={"enabled": True})
    assert job in location.requested()
    location.record_run(None, job=job)
    assert job not in location.requested()
    wait(61)
    assert job in location.requested()
    location.record_run(None, DagsterRunStatus.STARTED, job=job)
    wait(10_000)
    assert job not in location.requested()


def test_the_schedule_discovers_and_sweeps_all_that_is_idle(world, location):
    world.configure(sync={"schedule": "0 3 * * *"}, cleanup={"enabled": True})
    location.record_run("lake")
    location.record_run("shop", DagsterRunStatus.STARTED)
    assert [request.partition_key for request in schedule_tick(location)] == [key("lake")]
    assert location.partitions == {key("lake"), key("shop")}
    assert len(schedule_tick(location, "dataform_cleanup")) == 1
