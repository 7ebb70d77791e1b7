import re

import pytest

from dataform_catalog import gcp
from dataform_catalog.dataform.probes import checks
from dataform_catalog.verdicts import Status
from dataform_catalog_tests.dataform.support import HASTY, SHOP, entry, hosted_config, local_config, on
from dataform_catalog_tests.graphs import graph, table, write_graph


def not_passed(config, status=None):
    verdicts = [verdict for verdict in checks(config, HASTY) if verdict.status is not Status.PASS]
    return {verdict.subject: verdict.detail for verdict in verdicts if status in (None, verdict.status)}


@pytest.fixture
def in_use(dataform):
    dataform.release(SHOP, "production", graph(table("d.t")))
    dataform.invoke(SHOP, "production")
    return dataform


def test_a_viewer_passes_every_check(in_use):
    assert [verdict.status for verdict in checks(hosted_config(in_use, runs=True))] == [Status.PASS] * 12


@pytest.mark.parametrize(
    ("path", "permission"),
    [
        ("locations", "locations.list"),
        ("repositories", "repositories.list"),
        ("shop", "repositories.get"),
        ("releaseConfigs", "releaseConfigs.list"),
        ("production", "releaseConfigs.get"),
        ("workflowConfigs", "workflowConfigs.list"),
        ("compilationResults", "compilationResults.list"),
        ("compilationResults/[^:]+", "compilationResults.get"),
        ("compilationResults/.+:query", "compilationResults.query"),
        ("workflowInvocations", "workflowInvocations.list"),
        ("workflowInvocations/.+:query", "workflowInvocations.query"),
    ],
)
def test_a_missing_permission_is_named_with_its_role(in_use, path, permission):
    in_use.fail(403, lambda call: re.search(f"/{path}$", call.path))
    [(subject, detail)] = not_passed(hosted_config(in_use, runs=True), Status.FAIL).items()
    assert subject == f"dataform.{permission} in acme"
    assert "roles/dataform.viewer" in detail


def test_permissions_of_a_capability_that_is_off_are_not_tried(in_use):
    in_use.fail(403, on("workflowInvocations"))
    assert not not_passed(hosted_config(in_use))


def test_a_permission_with_nothing_to_try_it_on_is_unknown(dataform):
    assert "dataform.compilationResults.query in acme" in not_passed(hosted_config(dataform), Status.UNKNOWN)


def test_missing_credentials_are_one_failure(dataform, monkeypatch, tmp_path):
    monkeypatch.setenv(gcp.KEY_FILE_VARIABLE, str(tmp_path / "missing.json"))
    assert list(not_passed(hosted_config(dataform, endpoint=None))) == ["Google credentials for Dataform"]


def test_only_a_folder_needs_node(bare_path, folder, tmp_path):
    assert not not_passed(local_config(entry(dev=write_graph(tmp_path / "graph.json", graph()))))
    assert list(not_passed(local_config(entry(dev=folder)), Status.FAIL)) == ["Node.js", "Dataform CLI"]


def test_a_folder_is_checked_without_running_its_code(cli, folder):
    cli.reply("3.0.69")
    assert not not_passed(local_config(entry(dev=folder)))
    assert [call["arguments"] for call in cli.calls] == [["--version"]] * 2


def test_a_missing_path_fails_once(tmp_path):
    [detail] = not_passed(local_config(entry(dev=tmp_path / "missing.json"))).values()
    assert "missing.json" in detail
