import json

import pytest
from dagster import AssetCheckKey, AssetKey, DagsterInstance, ReexecutionOptions, execute_job, reconstructable

from dataform_catalog.orchestration import assets, build_definitions
from dataform_catalog.orchestration import metadata as metadata_module
from dataform_catalog_tests.graphs import declaration, operation, table, unique_key
from dataform_catalog_tests.orchestration.support import (
    LAYERS,
    Location,
    deploy,
    error_shown,
    failures,
    materialized,
    metadata,
    retries,
)
from dataform_catalog_tests.standins.blindata import API_KEY, CLIENT_SECRET


def shop(world, *more, description="Orders.", **details):
    world.tables("raw.orders", "mart.orders")
    world.release(
        declaration("raw.orders"),
        table("mart.orders", "select id from raw.orders", description=description, columns={"id": "Key."}),
        unique_key("mart.orders", "id"),
        operation("ops.helpers", "create function ops.twice(x int64) as (2 * x)"),
        *more,
        **details,
    )
    return world


def checks(result):
    return {check.check_name: check.passed for check in result.get_asset_check_evaluations()}


@pytest.mark.parametrize("embedded", [True, False])
def test_the_export_is_the_command_lines_and_a_second_run_writes_nothing(new_world, new_location, embedded):
    by_command, world = shop(new_world(embedded=embedded)), shop(new_world(embedded=embedded))
    counts = by_command.sync().repository()["counts"]
    location = new_location(world)
    result = location.sync()

    assert world.export() == by_command.export()
    assert all(world.export().values())
    assert materialized(result) == ["repository_snapshot", *LAYERS, "cleanup"]
    assert all(counts[layer].items() <= metadata(result, layer).items() for layer in LAYERS)
    assert checks(result) == {"no_target_collisions": True, "tables_readable": True, "lineage_complete": True}
    assert len(world.dataform.calls) < len(by_command.dataform.calls)  # One read, and no listing.

    world.blindata.calls.clear()
    again = location.sync()
    assert world.blindata.writes == []
    assert {metadata(again, layer)[count] for layer in LAYERS for count in ("created", "updated")} == {0}


@pytest.mark.parametrize("selections", [[LAYERS], [[layer] for layer in LAYERS]], ids=["seven", "one by one"])
def test_layers_need_no_other_asset(new_world, world, location, selections):
    by_command = shop(new_world())
    by_command.sync()
    shop(world)
    for selection in selections:
        assert materialized(location.sync(only=selection)) == selection
    assert world.export() == by_command.export()


def test_a_layer_without_its_parents_names_the_asset_to_run_first(world, location):
    shop(world)
    location.sync(only=["project_systems", "dataform_system"])
    result = location.sync(only=["fields"], may_fail=True)
    assert "Materialize entities first" in failures(result)["fields"]
    assert retries(result) == []


def test_a_layer_alone_reads_afresh_and_records_what_it_replaced(world, location):
    shop(world)
    location.sync()
    shop(world, description="All orders.")
    replaced = metadata(location.sync(only=["entities"]), "entities")["replaced"]
    assert replaced[0]["key"] == "acme.mart.orders"
    assert (replaced[0]["before"]["description"], replaced[0]["after"]["description"]) == (
        "Orders.",
        "All orders.",
    )
    assert "name" not in replaced[0]["before"]


def test_a_step_that_changed_something_says_how_to_take_it_back(world, location):
    shop(world)
    location.sync(only=LAYERS[:3])
    shop(world, description="All orders.")
    result = location.sync(only=LAYERS[:3])
    assert "revert" not in metadata(result, "project_systems")
    _, *command = metadata(result, "entities")["revert"].split()
    assert command == ["revert", result.run_id]
    assert world.run(*command).exit_code == 0
    assert world.export().entity("mart.orders")["description"] == "Orders."


def test_what_was_replaced_is_shown_without_internal_marks(world, location):
    shop(world)
    location.sync(only=LAYERS[:3])
    world.configure(catalog={"descriptions": "keepEdits"})
    shown = metadata(location.sync(only=["entities"]), "entities")
    assert shown["updated"]  # Each description gained its hash.
    assert "replaced" not in shown


def test_metadata_is_bounded_and_no_replaced_value_is_lost(monkeypatch, world, location):
    monkeypatch.setattr(metadata_module, "_PAGE_BYTES", 2_000)
    names = [f"mart.t{number}" for number in range(30)]
    world.release(*(table(name, description=f"Old {name}.") for name in names))
    location.sync(only=LAYERS[:3])
    world.release(*(table(name, description="New.") for name in names))
    result = location.sync(only=["entities"])
    shown = metadata(result, "entities")

    assert shown["warning_codes"]["METADATA_UNAVAILABLE"] == 30
    assert [warning["code"] for warning in shown["warnings"]].count("METADATA_UNAVAILABLE") == 20
    assert len(shown["replaced"]) + shown["replaced_in_log"] == shown["updated"]
    logged = "".join(entry.user_message for entry in location.instance.all_logs(result.run_id))
    assert all(f"Old {name}." in logged + json.dumps(shown["replaced"]) for name in names)


def test_an_outage_is_retried_with_fresh_clients_and_without_a_second_read(new_world, world, location):
    by_command = shop(new_world())
    by_command.sync()
    shop(world)

    def is_flow_read(call):
        return call.path.endswith("/dataflows") and "size=1&" not in call.path and "scope" in str(call.query)

    world.blindata.fail(503, is_flow_read, times=world.patience.attempts)
    result = location.sync()
    assert retries(result) == ["flows"]
    assert world.export() == by_command.export()
    assert len(world.bigquery.calls) == len(by_command.bigquery.calls)


def test_a_lasting_outage_fails_after_two_retries(world, location):
    shop(world).dataform.fail(503)
    assert retries(location.sync(may_fail=True)) == ["repository_snapshot"] * 2


def test_a_refusal_is_not_retried(world, location):
    shop(world).dataform.fail(403)
    result = location.sync(may_fail=True)
    assert list(failures(result)) == ["repository_snapshot"]
    assert retries(result) == world.blindata.writes == []


def test_a_failed_partition_shows_the_cause_and_no_clean_count(world, location):
    shop(world).dataform.fail(403)
    (observed,) = location.sync(may_fail=True).asset_observations_for_node("repository_snapshot")
    assert observed.partition == "acme.eu.shop"
    assert observed.metadata["warning_count"].value is None
    assert "roles/dataform.viewer" in observed.metadata["error"].value


def test_so_does_a_partition_that_a_defect_failed(monkeypatch, world, location):
    shop(world)
    monkeypatch.setattr(assets, "describe_read", lambda pipeline: {}["hunter2"])
    shown = error_shown(location.sync(may_fail=True), "repository_snapshot")
    assert shown == "An unexpected KeyError. The run's log has more."


def test_a_name_cannot_forge_a_line_of_the_log(world, location):
    world.release(table("mart.orders"), errors=["bad\n\x1b[2Jforged.sqlx"])
    result = location.sync(only=["repository_snapshot"])
    (line,) = (
        one.user_message for one in location.instance.all_logs(result.run_id) if "forged" in one.message
    )
    assert line.isprintable()


@pytest.mark.parametrize("partition", ["acme.eu.shop", "other.eu.lake", "no.repository"])
def test_a_partition_that_the_configuration_leaves_out_is_not_synced(world, location, partition):
    shop(world).configure(dataform={"repositories": {"exclude": ["shop"]}})
    result = location.sync(partition, may_fail=True)
    assert "no repository that the configuration selects" in failures(result)["repository_snapshot"]
    assert world.dataform.calls == []


def test_checks_show_gaps_and_unreadable_tables_and_stop_nothing(world, location):
    shop(world, operation("ops.load", "call ops.fill()")).bigquery.deny("acme.raw.orders")
    result = location.sync()
    assert checks(result) == {
        "no_target_collisions": True,
        "tables_readable": False,
        "lineage_complete": False,
    }
    assert {check.partition for check in result.get_asset_check_evaluations()} == {"acme.eu.shop"}


def test_a_check_alone_writes_nothing(world, location):
    shop(world)
    location.discover()
    job = location.defs.resolve_job_def("sync_repository").get_subset(
        asset_selection=set(), asset_check_selection={AssetCheckKey(AssetKey("entities"), "tables_readable")}
    )
    result = job.execute_in_process(instance=location.instance, partition_key="acme.eu.shop")
    assert checks(result) == {"tables_readable": True}
    assert materialized(result) == world.blindata.writes == []


def test_checks_without_a_partition_evaluate_every_repository_each_time(world, location):
    shop(world)
    world.release(operation("ops.load", "call ops.fill()"), repository="gappy")
    world.release(table("mart.secret"), repository="refused")
    world.dataform.fail(403, lambda call: "/refused" in call.path)
    location.discover()
    check = AssetCheckKey(AssetKey("flows"), "lineage_complete")
    job = location.defs.resolve_implicit_global_asset_job_def().get_subset(
        asset_selection=set(), asset_check_selection={check}
    )
    job.execute_in_process(instance=location.instance)
    *_, overall = job.execute_in_process(instance=location.instance).get_asset_check_evaluations()

    assert (overall.passed, overall.metadata["failed"].value) == (False, ["acme.eu.gappy", "acme.eu.refused"])
    history = location.instance.event_log_storage.get_asset_check_execution_history(check, limit=10)
    assert {one.partition: one.status.value for one in history if one.partition} == {
        "acme.eu.gappy": "FAILED",
        "acme.eu.refused": "FAILED",
        "acme.eu.shop": "SUCCEEDED",
    }
    assert world.blindata.writes == []


def test_a_sync_without_a_partition_asks_for_one(location):
    job = location.defs.resolve_implicit_global_asset_job_def().get_subset(
        asset_selection={AssetKey("fields")}
    )
    result = job.execute_in_process(instance=location.instance, raise_on_error=False)
    assert "Choose a partition" in failures(result)["fields"]


@pytest.mark.parametrize("code", ["COMPILATION_ERRORS", "METADATA_UNAVAILABLE"])
@pytest.mark.parametrize("only", [None, LAYERS], ids=["whole", "seven"])
def test_a_chosen_warning_fails_the_run_once_every_layer_has_written(new_world, world, location, code, only):
    by_command = new_world()
    for each in (by_command, world):
        shop(each, table("mart.unbuilt"), errors=["definitions/bad.sqlx"]).configure(sync={"failOn": [code]})
    assert by_command.sync(may_fail=True)["status"] == "failed"
    result = location.sync(only=only, may_fail=True)

    ((step, message),) = failures(result).items()
    assert step == (only[-1] if only else "cleanup")
    assert f"{code} (1)" in message
    assert f"{code} (1)" in error_shown(result, step)
    assert retries(result) == []
    assert world.export() == by_command.export()


def test_a_chosen_warning_fails_a_layer_alone_which_still_tells_what_it_wrote(world, location):
    shop(world, errors=["definitions/bad.sqlx"]).configure(sync={"failOn": ["COMPILATION_ERRORS"]})
    result = location.sync(only=["project_systems"], may_fail=True)
    assert "COMPILATION_ERRORS (1)" in failures(result)["project_systems"]
    (observed,) = result.asset_observations_for_node("project_systems")
    assert observed.metadata["created"].value == 1


def sync_job():
    return build_definitions().resolve_job_def("sync_repository")


def test_a_resumed_run_fails_until_its_chosen_warning_is_mended(monkeypatch, world):
    shop(world, table("mart.unbuilt")).configure(sync={"failOn": ["METADATA_UNAVAILABLE"]})
    monkeypatch.setenv("DATAFORM_CATALOG_CONFIG", str(world.write_config()))
    deploy(world.folder)
    with DagsterInstance.from_config(str(world.folder)) as instance:
        instance.add_dynamic_partitions("dataform_repositories", ["acme.eu.shop"])

        def execute(options=None):
            tags = {"dagster/partition": "acme.eu.shop"}
            return execute_job(reconstructable(sync_job), instance, tags=tags, reexecution_options=options)

        partly = execute(ReexecutionOptions(execute().run_id, ["quality_checks", "cleanup"]))
        assert "METADATA_UNAVAILABLE (1)" in failures(partly)["cleanup"]
        assert "re-execute all steps" in failures(partly)["cleanup"]

        resumed = execute(ReexecutionOptions.from_failure(partly.run_id, instance))
        assert "METADATA_UNAVAILABLE (1)" in failures(resumed)["cleanup"]
        assert "mart.unbuilt: " in failures(resumed)["cleanup"]

        world.tables("mart.unbuilt")
        mended = execute(ReexecutionOptions.from_failure(resumed.run_id, instance))
        readable = AssetCheckKey(AssetKey("entities"), "tables_readable")
        assert instance.get_latest_asset_check_evaluation_record(readable).evaluation.passed
    assert failures(mended) == {}
    assert materialized(mended) == ["repository_snapshot", *LAYERS, "cleanup"]
    assert world.sync()["changes"] == []
    assert sync_job().asset_layer.get(AssetKey("cleanup")).pools == {"dataform_catalog"}


def test_a_pool_without_a_limit_is_reported_once_and_no_value_is_stored(world, tmp_path):
    shop(world)
    with DagsterInstance.local_temp(str(tmp_path), overrides={"telemetry": {"enabled": False}}) as instance:
        location = Location(world, instance)
        result = location.sync(only=LAYERS[:2])
        (warning,) = metadata(result, "project_systems")["warnings"]
        assert warning["code"] == "POOL_UNLIMITED"
        assert "dagster instance concurrency set dataform_catalog 1" in warning["message"]
        assert metadata(result, "dataform_system")["warning_count"] == 0

        instance.event_log_storage.set_concurrency_slots("dataform_catalog", 1)
        result = location.sync(only=["entities"])
        assert metadata(result, "entities")["warning_count"] == 0
        assert not any(event.is_handled_output for event in result.all_events)


def test_run_configuration_forces_a_refused_removal(world, location):
    shop(world)
    location.sync()
    world.release()
    assert "CLEANUP_REFUSED" in metadata(location.sync(only=["flows"]), "flows")["warning_codes"]
    assert world.export().table_flows
    assert metadata(location.sync(only=["flows"], force_cleanup=True), "flows")["removed"] == 2
    assert not world.export().table_flows


def test_a_gone_repository_is_cleaned_up_only_when_asked(world, location):
    shop(world)
    for other in ("lake", "pond"):
        world.release(table(f"mart.{other}"), repository=other)
    location.sync()
    world.dataform.delete_repository("projects/acme/locations/eu/repositories/shop")
    location.run("clean_gone_repositories")
    assert world.export().table_flows

    world.configure(cleanup={"enabled": True, "graceDays": 0})
    results = [location.run("clean_gone_repositories") for _ in range(2)]
    assert metadata(results[0], "gone_repositories")["gone"] == 1
    assert not world.export().table_flows


@pytest.mark.parametrize("oauth", [False, True])
def test_no_secret_reaches_dagster(world, location, oauth):
    world.settings["blindata"] = world.blindata.settings(oauth=oauth)
    world.dataform.add_repository(
        "projects/acme/locations/eu/repositories/shop", git_url="https://bot:git-token@example.com/shop.git"
    )
    shop(world)
    results = [location.sync()]
    world.blindata.fail(401)
    results.append(location.sync(may_fail=True))

    assert failures(results[1])
    instance = location.instance
    for run in instance.get_runs():
        stored = repr((run, instance.get_job_snapshot(run.job_snapshot_id), instance.all_logs(run.run_id)))
        assert world.blindata.url in stored
        assert not [secret for secret in (API_KEY, CLIENT_SECRET, "git-token") if secret in stored]
