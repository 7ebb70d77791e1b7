import re
import runpy
import subprocess

import pytest
from dagster import AssetKey, DagsterInstance, Definitions, multiprocess_executor

from dataform_catalog.errors import InputError
from dataform_catalog.orchestration import build_definitions, materialize
from dataform_catalog_tests.graphs import table
from dataform_catalog_tests.orchestration.support import BIN, LAYERS, ROOT, Location, deploy, failures


def load(monkeypatch, config):
    monkeypatch.setenv("DATAFORM_CATALOG_CONFIG", str(config))
    return runpy.run_module("dataform_catalog.definitions")["defs"]


@pytest.mark.filterwarnings("error::dagster.PreviewWarning", "error::dagster.BetaWarning")
def test_public_names_stay_as_they_are(monkeypatch, world):
    world.configure(sync={"schedule": "0 3 * * *"}, cleanup={"enabled": True})
    defs = load(monkeypatch, world.write_config())
    Definitions.validate_loadable(defs)
    graph = defs.resolve_asset_graph()
    partitioned = {"repository_snapshot", "repository_claims", *LAYERS, "cleanup"}

    assert {
        node.key.to_user_string(): node.partitions_def and node.partitions_def.name
        for node in graph.asset_nodes
    } == dict.fromkeys(partitioned, "dataform_repositories") | {
        "repositories": None,
        "gone_repositories": None,
    }
    assert {check.to_user_string() for check in graph.asset_check_keys} == {
        "entities:no_target_collisions",
        "entities:tables_readable",
        "flows:lineage_complete",
    }
    assert {
        node.key.to_user_string() for node in graph.asset_nodes if node.pools == {"dataform_catalog"}
    } == {
        "project_systems",
        "dataform_system",
        "entities",
        "routines",
    }
    assert {job.name: job.executor_def.name for job in defs.resolve_all_job_defs()} == dict.fromkeys(
        ["__ASSET_JOB", "sync_repository", "discover_repositories", "clean_gone_repositories"], "in_process"
    )
    assert [one.name for one in (*defs.sensors, *defs.schedules)] == [
        "dataform_repositories_sensor",
        "dataform_sweep",
        "dataform_cleanup",
    ]
    assert set(defs.resources) == {"dataform_api", "bigquery_metadata", "target_catalog", "repository_sync"}


def test_a_name_prefixes_every_key_so_that_catalogs_fit_side_by_side(world):
    world.configure(sync={"schedule": "0 3 * * *"}, cleanup={"enabled": True})
    plain = build_definitions(world.config)
    world.configure(dagster={"name": "sales"})
    named = build_definitions(world.config)

    def names(defs):
        nodes = list(defs.resolve_asset_graph().asset_nodes)
        return {
            *("_".join(node.key.path) for node in nodes),
            *(node.group_name for node in nodes),
            *(node.partitions_def.name for node in nodes if node.partitions_def),
            *(pool for node in nodes for pool in node.pools or ()),
            *(one.name for one in (*defs.jobs, *defs.sensors, *defs.schedules)),
            *defs.resources,
        }

    assert names(named) == {f"sales_{name}" for name in names(plain)}
    assert named.resolve_asset_graph().has(AssetKey(["sales", "flows"]))
    Definitions.validate_loadable(Definitions.merge(plain, named))


def test_catalogs_on_one_instance_share_no_claims(new_world):
    with DagsterInstance.ephemeral() as instance:
        for name, repository in (("first", "omega"), ("second", "alpha")):
            world = new_world(embedded=True)
            world.configure(dagster={"name": name}, sync={"failOn": ["COMPILATION_ERRORS"]})
            built = table("mart.orders", description=f"By {repository}.")
            world.release(built, repository=repository, errors=["definitions/bad.sqlx"])
            location = Location(world, instance)
            assert list(failures(location.sync(repository, may_fail=True))) == [f"{name}_cleanup"]
            assert world.export().entity("mart.orders")["description"] == f"By {repository}."
            assert location.partitions == {f"acme.eu.{repository}"}


def test_a_name_that_dagster_would_refuse_is_a_mistake_in_the_configuration(world):
    world.configure(dagster={"name": "sales-eu"})
    with pytest.raises(InputError, match=r"dagster\.name: must be letters"):
        build_definitions(world.write_config())


def test_loading_calls_no_service_and_reads_no_repository(monkeypatch, world):
    world.configure(dataform={"local": [{"name": "absent", "environments": {"prod": {"path": "absent"}}}]})
    Definitions.validate_loadable(load(monkeypatch, world.write_config()))
    assert [service.calls for service in world.services] == [[], [], []]


def test_a_missing_or_wrong_configuration_is_named(monkeypatch, tmp_path):
    with pytest.raises(InputError, match=r"no configuration file at .*catalog\.yaml"):
        load(monkeypatch, tmp_path / "catalog.yaml")
    (tmp_path / "catalog.yaml").write_text("sync: {intervalMinute: 5}")
    with pytest.raises(InputError, match="Did you mean intervalMinutes"):
        load(monkeypatch, tmp_path / "catalog.yaml")


def test_the_documented_merge_leaves_the_host_as_it_was(monkeypatch, new_world):
    world = new_world(embedded=True)
    world.release(table("mart.orders"))
    monkeypatch.chdir(world.write_config().parent)
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/dagster.md").read_text(), re.DOTALL)
    (world.folder / "host.py").write_text(example)
    defs = runpy.run_path(str(world.folder / "host.py"))["defs"]

    Definitions.validate_loadable(defs)
    assert defs.executor is multiprocess_executor
    assert defs.resolve_asset_graph().has(AssetKey("revenue"))
    assert defs.resolve_job_def("sync_repository").executor_def.name == "in_process"
    with DagsterInstance.ephemeral() as instance:
        defs.resolve_job_def("discover_repositories").execute_in_process(instance=instance)
        defs.resolve_job_def("sync_repository").execute_in_process(
            instance=instance, partition_key="acme.eu.shop"
        )
    assert "acme.mart.orders" in world.export().names


def test_the_catalog_resource_carries_every_setting_of_blindata(world):
    world.configure(blindata={"attributes": {"dataFlows": {"fromPhysicalEntity": "sourceEntity"}}})
    resource = build_definitions(world.config).resources["target_catalog"]
    assert resource.model_dump() == world.config.blindata.model_dump(by_alias=True)


def test_definitions_are_built_from_a_path_given_as_text():
    assert (
        build_definitions(str(ROOT / "catalog.yaml")).resources["target_catalog"].path.startswith(str(ROOT))
    )


def test_materializing_without_a_daemon_syncs_the_others_and_exits_1(monkeypatch, capsys, world):
    world.release(table("mart.broken"), repository="broken")
    world.release(table("mart.orders"))
    monkeypatch.setenv("DATAFORM_CATALOG_CONFIG", str(world.write_config()))
    monkeypatch.delenv("DAGSTER_HOME", raising=False)
    world.dataform.fail(403, lambda call: "/broken" in call.path)

    assert materialize.main() == 1
    assert "acme.mart.orders" in world.export().names
    messages = capsys.readouterr().err
    assert "repository_snapshot failed: " in messages
    assert "Traceback" not in messages

    world.dataform.faults.clear()
    assert materialize.main() == 0


@pytest.mark.stack
def test_a_host_whose_steps_are_processes_still_writes_before_it_fails(new_world):
    world = new_world(embedded=True)
    world.release(table("mart.orders"), errors=["definitions/bad.sqlx"])
    world.tables("mart.orders")
    world.configure(sync={"failOn": ["COMPILATION_ERRORS"]})
    environment = deploy(world.write_config().parent)
    (world.folder / "host.py").write_text(
        "from dataform_catalog.orchestration import build_definitions\ndefs = build_definitions()\n"
    )
    with DagsterInstance.from_config(str(world.folder)) as instance:
        instance.add_dynamic_partitions("dataform_repositories", ["acme.eu.shop"])
    arguments = [
        "-f",
        "host.py",
        "--select",
        "project_systems,dataform_system",
        "--partition",
        "acme.eu.shop",
    ]
    done = subprocess.run(
        [BIN / "dagster", "asset", "materialize", *arguments],
        cwd=world.folder,
        env=environment,
        capture_output=True,
        text=True,
    )

    assert done.returncode == 1
    assert "multiprocess executor" in done.stderr
    assert "project_systems: It has warnings that sync.failOn" in done.stderr
    assert {system["name"] for system in world.export()["systems"]} == {"acme", "Google Dataform"}
