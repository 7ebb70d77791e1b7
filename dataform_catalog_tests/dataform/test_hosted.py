from dataclasses import replace

import pytest

from dataform_catalog.dataform.redaction import without_credentials
from dataform_catalog.dataform.snapshot import ReleaseConfig, WorkflowConfig
from dataform_catalog.errors import OutageError, SyncError
from dataform_catalog_tests.dataform.support import HASTY, SHOP, codes, hosted, on, repository, tables
from dataform_catalog_tests.graphs import graph, table, target, unit_test

GRAPH = graph(*(table(f"d.t{n}") for n in range(7)), unit_test("d.test"))


def test_a_repository_has_its_attributes(dataform):
    dataform.add_repository(
        SHOP,
        "https://me:hunter2@git.example/shop.git",
        "trunk",
        displayName="Shop",
        labels={"bigquery-workflow": "x"},
    )
    overrides = {"schemaSuffix": "dev", "vars": {"key": "hunter2"}}
    dataform.release(
        SHOP, "dev", GRAPH, commit="abc", overrides=overrides, cronSchedule="0 * * * *", disabled=True
    )
    selection = {
        "includedTargets": [target("acme.d.t1")],
        "includedTags": ["a"],
        "transitiveDependentsIncluded": True,
    }
    dataform.add_workflow(SHOP, "nightly", "dev", timeZone="UTC", invocationConfig=selection)
    snapshot = hosted(dataform).read(SHOP)
    assert (snapshot.hosted, snapshot.display_name, snapshot.is_pipeline) == (True, "Shop", True)
    assert (snapshot.git_url, snapshot.default_branch) == ("https://git.example/shop.git", "trunk")
    assert snapshot.release_configs == (
        ReleaseConfig("dev", "main", "0 * * * *", None, True, (("schemaSuffix", "dev"),)),
    )
    assert snapshot.workflow_configs == (
        WorkflowConfig(
            "nightly", "dev", time_zone="UTC", targets=("acme.d.t1",), tags=("a",), with_dependents=True
        ),
    )
    [dev] = snapshot.environments
    assert (dev.commit, dev.compiled_at, len(dev.actions)) == ("abc", dataform.now, 8)
    assert "hunter2" not in repr(snapshot)


@pytest.mark.parametrize(
    ("url", "clean"),
    [
        ("https://token@git.example/a.git", "https://git.example/a.git"),
        ("https://me:p@ss@git.example/a.git", "https://git.example/a.git"),
        ("https://me:p/s?s@git.example/a.git", "https://git.example/a.git"),
        ("https://git.example/a.git?private_token=a@b#c", "https://git.example/a.git"),
        ("https://git.example:8443/a.git?token=a@b", "https://git.example:8443/a.git"),
        ("https://me:123/secret@git.example/a.git", "https://git.example/a.git"),
        ("https://to/ken@git.example/a.git", "https://git.example/a.git"),
        ("ssh://git:pw@git.example/a.git", "ssh://git.example/a.git"),
        ("me:pw@git.example:a.git", "git.example:a.git"),
        ("git@git.example:org/a.git", "git@git.example:org/a.git"),
    ],
)
def test_a_git_url_loses_its_credentials(url, clean):
    assert without_credentials(url) == clean


def test_unreadable_workflow_configs_are_a_warning(dataform):
    dataform.release(SHOP, "production", GRAPH)
    dataform.fail(403, on("workflowConfigs"))
    snapshot = hosted(dataform).read(SHOP)
    assert (snapshot.workflow_configs, codes(snapshot)) == (None, ["LISTING_INCOMPLETE"])
    assert "dataform.workflowConfigs.list" in snapshot.warnings[0].message


def test_unreadable_release_configs_fail_the_repository(dataform):
    dataform.compile(SHOP, GRAPH)
    dataform.fail(403, on("releaseConfigs"))
    with pytest.raises(SyncError, match=r"releaseConfigs\.list.*roles/dataform\.viewer"):
        hosted(dataform).read(SHOP)


@pytest.mark.parametrize("seed", range(3))
def test_a_tenth_of_calls_failing_changes_nothing(dataform, seed):
    for environment in ("production", "dev"):
        dataform.release(SHOP, environment, GRAPH)
        dataform.invoke(SHOP, environment)
    clean = hosted(dataform, runs=True)
    expected = clean.discover(), clean.read(SHOP)
    dataform.stall_seconds = 0.05
    dataform.fail_at_random(0.1, seed)
    troubled = hosted(dataform, replace(HASTY, attempts=6), runs=True)
    assert (troubled.discover(), troubled.read(SHOP)) == expected


def fail_all(repositories, names):
    for name in names:
        with pytest.raises(OutageError):
            repositories.read(name)


def test_once_dataform_is_down_later_repositories_make_no_call(dataform):
    repositories = hosted(dataform)
    dataform.fail(503)
    fail_all(repositories, [SHOP])
    dataform.calls.clear()
    fail_all(repositories, [repository(f"r{n}") for n in range(10)])
    assert not dataform.calls


def test_an_outage_is_not_found_anew_in_every_project(dataform):
    repositories = hosted(dataform)
    dataform.fail(503)
    fail_all(repositories, [repository("shop", project=f"p{n}") for n in range(20)])
    assert len({call.path.split("/")[3] for call in dataform.calls}) == 3


def test_repositories_are_read_again_when_dataform_is_back(dataform):
    repositories = hosted(dataform, replace(HASTY, max_wait=0))
    dataform.fail(503)
    fail_all(repositories, [SHOP, SHOP])
    dataform.faults.clear()
    assert repositories.read(SHOP).repository == SHOP


@pytest.mark.parametrize("where", [{}, {"location": "us-central1"}])
def test_repositories_or_a_location_that_always_fail_cost_only_themselves(dataform, where):
    dataform.release(SHOP, "production", graph(table("d.t")))
    dataform.fail(500, lambda call: "broken" in call.path or "us-central1" in call.path)
    repositories = hosted(dataform)
    fail_all(repositories, [repository(f"broken{n}", **where) for n in range(6)])
    assert tables(repositories.read(SHOP)) == {"production": ["t"]}
    assert sum(map(on("broken5"), dataform.calls)) <= 1
