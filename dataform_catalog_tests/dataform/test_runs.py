from datetime import timedelta

import pytest

from dataform_catalog.dataform.runs import NEWEST_INVOCATIONS
from dataform_catalog.dataform.snapshot import ActionRun
from dataform_catalog.names import TableName
from dataform_catalog_tests.dataform.support import SHOP, codes, hosted, on
from dataform_catalog_tests.graphs import data_preparation, graph, notebook, table

GRAPH = graph(table("d.a"), table("d.b"))


@pytest.fixture(autouse=True)
def released(dataform):
    dataform.page_size = 100
    dataform.release(SHOP, "production", GRAPH)


def runs(dataform, **settings):
    return hosted(dataform, runs=True, **settings).read(SHOP).runs


def test_runs_are_read_only_when_asked_for(dataform):
    dataform.invoke(SHOP, "production")
    assert hosted(dataform).read(SHOP).runs == ()
    assert not any(map(on("workflowInvocations/"), dataform.calls))


def test_a_run_has_its_state_times_failure_and_job(dataform):
    invocation = dataform.invoke(SHOP, "production", states={"a": "FAILED", "b": "PENDING"})
    at, job = dataform.now, dataform.actions[invocation][0]["bigqueryAction"]["jobId"]
    times = at + timedelta(seconds=5), at + timedelta(seconds=20)
    assert runs(dataform) == (
        ActionRun(
            "production",
            TableName("acme", "d", "a"),
            "FAILED",
            at,
            *times,
            "Query error: it went wrong.",
            job,
        ),
        ActionRun("production", TableName("acme", "d", "b"), "PENDING", at),
    )


def test_a_notebooks_job_is_not_a_bigquery_job(dataform):
    dataform.release(SHOP, "production", graph(notebook("d.n", "1"), data_preparation("d.p", "from t")))
    dataform.invoke(SHOP, "production")
    assert {run.target.name: bool(run.bigquery_job_id) for run in runs(dataform)} == {"n": False, "p": True}


def test_invocations_come_newest_first_by_their_time(dataform):
    first, second = (dataform.invoke(SHOP, "production", only=[name]) for name in "ab")
    dataform.resource(first)["invocationTiming"] = {"startTime": "2030-01-01T00:00:00Z"}
    assert first < second
    assert [run.target.name for run in runs(dataform)] == ["a", "b"]


def test_each_invocation_belongs_to_its_environment_and_workspace_runs_to_none(dataform):
    dataform.invoke(SHOP, "production", only=["a"])
    dataform.release(SHOP, "production", GRAPH, commit="later")
    dataform.release(SHOP, "dev", GRAPH)
    dataform.add_workflow(SHOP, "hourly", "dev")
    dataform.invoke(SHOP, "dev", workflow="hourly", only=["b"])
    dataform.invoke(SHOP, compilation=dataform.compile(SHOP, GRAPH, workspace="ann"))
    dataform.invoke(SHOP, compilation=dataform.compile(SHOP, GRAPH, git_commitish="pr"))
    assert [(run.environment, run.target.name) for run in runs(dataform)] == [
        ("dev", "b"),
        ("production", "a"),
    ]


def test_an_orchestrators_invocations_are_matched_by_their_settings(dataform):
    dataform.delete(f"{SHOP}/releaseConfigs/production")
    for branch in ("prod", "prod", "pr"):
        dataform.invoke(SHOP, compilation=dataform.compile(SHOP, GRAPH, git_commitish=branch), only=["a"])
    found = runs(dataform, environments={"match": {"live": {"gitCommitish": "prod"}}})
    assert [run.environment for run in found] == ["live", "live"]


def test_busy_runs_crowd_out_neither_a_quiet_environment_nor_another_selection(dataform):
    dataform.release(SHOP, "dev", GRAPH)
    dataform.invoke(SHOP, "dev", only=["a"])
    dataform.invoke(SHOP, "production", only=["b"])
    for _ in range(60):
        hourly = dataform.invoke(SHOP, "production", only=["a"])
        dataform.resource(hourly)["invocationConfig"] = {"includedTags": ["hourly"]}
    found = [(run.environment, run.target.name) for run in runs(dataform)]
    assert found == [("production", "a")] * NEWEST_INVOCATIONS + [("production", "b"), ("dev", "a")]


def test_the_cost_does_not_grow_with_the_history(dataform):
    costs = []
    for more in (15, 500):
        for _ in range(more):
            dataform.release(SHOP, "production", GRAPH)
            dataform.invoke(SHOP, "production")
        dataform.calls.clear()
        assert len(runs(dataform)) == 2 * NEWEST_INVOCATIONS
        costs.append(len(dataform.calls))
    assert costs[0] == costs[1]


def test_an_invocation_deleted_mid_read_is_passed_over(dataform):
    dataform.invoke(SHOP, "production", only=["a"])
    dataform.fail(404, on(dataform.invoke(SHOP, "production", only=["b"])))
    assert [run.target.name for run in runs(dataform)] == ["a"]


@pytest.mark.parametrize("status", [403, 500])
def test_unreadable_runs_are_a_warning_and_no_older_run_stands_in(dataform, status):
    dataform.invoke(SHOP, "production")
    dataform.fail(status, on(dataform.invoke(SHOP, "production")))
    snapshot = hosted(dataform, runs=True).read(SHOP)
    assert (snapshot.runs, codes(snapshot), len(snapshot.environments)) == (
        (),
        ["RUN_METADATA_UNAVAILABLE"],
        1,
    )


@pytest.mark.parametrize("by_name", [False, True])
def test_a_queued_action_has_that_state(dataform, by_name):
    invocation = dataform.invoke(SHOP, "production", states={"a": "QUEUED"})
    if by_name:
        dataform.actions[invocation][0]["state"] = "QUEUED"
    assert [run.state for run in runs(dataform)] == ["QUEUED", "SUCCEEDED"]


def test_workspace_runs_do_not_count_towards_the_bound_and_the_bound_is_reported(dataform):
    dataform.invoke(SHOP, "production")
    draft = dataform.compile(SHOP, GRAPH, workspace="ann")
    for _ in range(150):
        dataform.invoke(SHOP, compilation=draft)
    snapshot = hosted(dataform, runs=True).read(SHOP)
    assert (len(snapshot.runs), codes(snapshot)) == (2, [])
    for _ in range(100):
        dataform.invoke(SHOP, "production", only=["a"])
    [warning] = hosted(dataform, runs=True).read(SHOP).warnings
    assert (warning.code, "no run of 1 action" in warning.message) == ("RUN_METADATA_UNAVAILABLE", True)


def test_the_runs_of_a_matched_workspace_count(dataform):
    for workspace in ("airflow", "ann"):
        dataform.invoke(SHOP, compilation=dataform.compile(SHOP, GRAPH, workspace=workspace), only=["a"])
    match = {"live": {"repositories": ["shop"], "workspace": "airflow"}}
    assert [run.environment for run in runs(dataform, environments={"match": match})] == ["live"]
