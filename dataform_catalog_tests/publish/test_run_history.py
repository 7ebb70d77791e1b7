import json
from datetime import UTC, datetime, timedelta

import pytest

from dataform_catalog.bigquery.jobs import MAX_CHILD_JOBS
from dataform_catalog.dataform import windows
from dataform_catalog_tests.graphs import operation, table
from dataform_catalog_tests.run_history import LOOP, copy, run, set_up
from dataform_catalog_tests.standins.bigquery_jobs import USER, call, expression, failed
from dataform_catalog_tests.world import resource_name


@pytest.fixture
def world(new_world):
    return set_up(new_world(embedded=True))


def evidence(world):
    return {name: flow["dataformEvidence"] for name, flow in world.export().table_flows.items()}


def flows_after_a_sync(world, *codes):
    assert world.sync().codes - {"UNRESOLVED_PARAMETER"} == set(codes)
    return set(evidence(world))


def job_calls(world):
    return [call for call in world.bigquery.calls if "/jobs" in call.path]


@pytest.mark.parametrize("embedded", [True, False])
def test_a_loop_over_tasks_gives_a_table_flow_and_its_column_flows_for_each(new_world, embedded):
    world = set_up(new_world(embedded=embedded))
    run(world, expression("select * from meta.tasks"), copy("a"), copy("b"))
    export = world.settle()
    assert evidence(world) == {"a > a_copy": "RUNTIME", "b > b_copy": "RUNTIME"}
    assert set(export.column_flows) == {f"{t}.{c} > {t}_copy.{c}" for t in "ab" for c in ("id", "name")}
    [gap] = world.report["warnings"]
    assert (gap["code"], "read for 1 run," in gap["message"]) == ("UNRESOLVED_PARAMETER", True)
    assert world.report.repository()["lineage"]["partial"] == 1
    [step] = json.loads(world.run("impact", "acme.raw.a.id", "--json").stdout)["steps"]
    assert (step["to"], step["evidence"]) == ("acme.out.a_copy.id", "RUNTIME")


def test_flows_follow_the_last_successful_runs(world):
    world.configure(runtime={"lastRuns": 2})
    run(world, copy("a"))
    run(world, copy("b"))
    run(world, copy("c"), state="FAILED")
    assert flows_after_a_sync(world) == {"a > a_copy", "b > b_copy"}
    run(world, "insert out.b_copy (id) select id from raw.b")
    run(world, "insert out.b_copy (id) select id from raw.b where id > task.least")
    assert flows_after_a_sync(world) == {"b > b_copy"}
    assert set(world.export().column_flows) == {"b.id > b_copy.id"}


def test_a_window_of_days_has_all_that_its_runs_moved(world):
    world.configure(runtime={"days": 2, "lastRuns": 1})
    now = datetime.now(UTC)
    run(world, copy("a"), at=now - timedelta(days=3))
    run(world, copy("b"), failed(copy("a")), at=now - timedelta(days=1), state="FAILED")
    run(world, copy("c"), at=now)
    assert flows_after_a_sync(world) == {"b > b_copy", "c > c_copy"}


def test_what_the_code_shows_too_is_one_flow_from_sql(world):
    world.release(operation("ops.copy", copy("a"), LOOP))
    run(world, copy("a"), copy("b"))
    world.settle()
    assert evidence(world) == {"a > a_copy": "SQL", "b > b_copy": "RUNTIME"}


@pytest.mark.parametrize(
    ("create", "name"),
    [
        ("create temp table stage", "stage"),
        ("create temp table stage", "acme._script12ab.stage"),
        ("create table if not exists out.stage_df_temp_1", "`acme.out.stage_df_temp_1`"),
    ],
)
def test_lineage_passes_through_temp_and_helper_tables_without_mixing_tasks(world, create, name):
    def staged(task):
        filled = f"{create} as select * from raw.{task}"
        return filled, f"insert out.{task}_copy select * from {name}", f"drop table {name}"

    run(world, *staged("a"), *staged("b"))
    assert flows_after_a_sync(world) == {"a > a_copy", "b > b_copy"}
    assert len(world.export().column_flows) == 4
    assert not any("stage" in name for name in world.export().names)


@pytest.mark.parametrize("procedures", ["nested", "flat", "both"])
@pytest.mark.parametrize("rows", ["full", "bare", "text"])
def test_a_procedures_statements_are_read_in_order_in_every_shape(world, procedures, rows):
    world.release(operation("ops.copy", "call lib.outer()"))
    world.bigquery.page_size = 2
    world.bigquery.jobs.procedures, world.bigquery.jobs.rows = procedures, rows
    inner = call("lib.inner", "create temp table two as select * from one")
    steps = "create temp table one as select * from raw.a", inner, "insert out.a_copy select * from two"
    run(world, call("lib.outer", *steps))
    assert flows_after_a_sync(world, "ROUTINE_NOT_ANALYZED") == {"a > a_copy"}


@pytest.mark.parametrize("action", [table("out.a_copy", ""), operation("out.a_copy")])
def test_an_action_compiled_at_run_time_is_traced_without_dataforms_wrapper(world, action):
    world.release(action)
    run(
        world,
        failed("CREATE SCHEMA IF NOT EXISTS `acme.out`"),
        expression("SELECT ANY_VALUE(table_type) FROM `acme.out.INFORMATION_SCHEMA.TABLES`"),
        "DROP VIEW IF EXISTS `acme.out.a_copy`",
        "CREATE OR REPLACE TABLE `acme.out.a_copy` OPTIONS() AS (select * from raw.a)",
        action="out.a_copy",
    )
    assert flows_after_a_sync(world, "ACTION_NOT_SUPPORTED", "SQL_NOT_ANALYZED") == {"a > a_copy"}
    assert "No gaps" not in world.run("impact", "acme.raw.a").stdout


def test_a_table_that_another_is_renamed_to_is_no_helper(world):
    create = (
        "create table if not exists out.a_copy (id int64)",
        "create table out.fresh as select * from raw.a",
    )
    run(world, *create, "drop table out.a_copy", "alter table `acme.out.fresh` rename to a_copy")
    assert flows_after_a_sync(world) == {"a > a_copy"}


def test_the_helpers_of_on_schema_change_are_passed_through(world):
    merge = "merge out.a_copy t using out.a_df_temp s on t.id = s.id when not matched then insert row"
    steps = "create table out.a_df_temp as select * from raw.a", merge, "drop table out.a_df_temp"
    procedure = "create procedure out.df_osc_1() begin execute immediate (select sql from meta.steps); end"
    run(world, procedure, call("out.df_osc_1", *steps), "drop procedure out.df_osc_1")
    assert flows_after_a_sync(world) == {"a > a_copy"}
    assert (len(world.export().column_flows), world.export()["routines"]) == (2, [])


@pytest.mark.parametrize(
    ("projects", "codes", "sources"),
    [(["other"], set(), ["other"]), (["other", "acme"], {"RUN_HISTORY_UNAVAILABLE"}, [])],
)
def test_the_default_project_that_the_action_sets_holds_for_its_jobs(world, projects, codes, sources):
    world.tables("other.raw.a")
    world.release(operation("ops.copy", *(f"set @@dataset_project_id = '{one}'" for one in projects), LOOP))
    run(world, "insert acme.out.a_copy (id) select id from raw.a")
    assert world.sync().codes & {"RUN_HISTORY_UNAVAILABLE"} == codes
    assert [flow["from"]["system"] for flow in world.export()["flows"] if not flow["to"]["field"]] == sources


def test_a_read_that_gives_no_flow_counts_and_follows_the_window(world):
    def readers():
        world.sync()
        return json.loads(world.run("impact", "acme.raw.a.name", "--json").stdout)["actions"]

    world.configure(runtime={"lastRuns": 1})
    run(world, "export data options (uri = 'gs://b/*') as select name from raw.a")
    [action] = readers()
    world.bigquery.jobs.resources.pop(run(world, copy("b"))["jobId"])
    assert readers() == [action]
    run(world, copy("b"))
    assert readers() == []


def test_tables_that_are_gone_since_the_run_are_counted(world):
    run(world, copy("a"), "insert out.b_copy select * from raw.dropped")
    [gap] = world.sync()["warnings"]
    assert "no flows for 1 table that BigQuery no longer has" in gap["message"]


@pytest.mark.parametrize(
    ("location", "prefix"),
    [("US", ""), ("asia-east1", ""), ("eu", ""), ("europe-west9", "acme:europe-west9.")],
)
def test_a_job_is_found_wherever_it_ran(world, location, prefix):
    world.bigquery.add_table("acme.meta.tasks", {"source": "STRING"})["location"] = "asia-east1"
    action = run(world, copy("a"), location=location, script=False)
    action["jobId"] = prefix + action["jobId"]
    assert flows_after_a_sync(world) == {"a > a_copy"}


def test_the_job_of_a_lone_call_is_looked_for_where_its_dataset_is(world):
    world.bigquery.add_table("acme.ops.log", {"id": "INT64"})["location"] = "asia-east1"
    world.release(operation("ops.copy", "call lib.copy()"), table("ops.log", "select 1 as id"))
    run(world, copy("a"), location="asia-east1")
    assert flows_after_a_sync(world, "ROUTINE_NOT_ANALYZED") == {"a > a_copy"}


@pytest.mark.parametrize("begin", ["BEGIN TRANSACTION", "/* retry */ begin;"])
def test_only_what_was_committed_gives_flows(world, begin):
    kept, undone = (begin, copy("a"), "commit"), (begin, copy("b"), "ROLLBACK TRANSACTION;")
    run(world, *undone, *kept, begin, copy("c"), failed("commit transaction"))
    assert flows_after_a_sync(world) == {"a > a_copy"}


@pytest.mark.parametrize("assignment", ["set top =", "DECLARE top DEFAULT"])
def test_a_value_passes_through_a_variable_whose_job_names_it(world, assignment):
    value = expression(f"{assignment} (select max(name) from raw.b)")
    run(world, value, "insert out.a_copy select id, top from raw.a")
    assert set(world.settle().column_flows) == {"a.id > a_copy.id", "b.name > a_copy.name"}


def test_a_cached_result_is_a_source_that_cannot_be_traced(world):
    world.tables("_0af3.anon17", "_private.a", id="INT64", name="STRING")
    sources = {"a": "_private.a", "b": "_0af3.anon17"}
    run(world, *(f"insert out.{task}_copy select * from {name}" for task, name in sources.items()))
    assert flows_after_a_sync(world, "RUN_HISTORY_UNAVAILABLE") == {"a > a_copy"}


def test_a_procedures_statements_do_not_make_up_for_a_missing_child(world):
    job = run(world, copy("a"), call("lib.copy", copy("b")))["jobId"]
    del world.bigquery.jobs.resources[f"{job}_0"]
    assert flows_after_a_sync(world, "RUN_HISTORY_UNAVAILABLE") == set()


def unreachable(world, job):
    """Without a count of the children, only the listing tells."""
    jobs = world.bigquery.jobs
    jobs.resources = {job: jobs.resources[job] | {"statistics": {"query": {"statementType": "SCRIPT"}}}}
    jobs.unreachable = ["US"]


FAULTS = {
    "missing": lambda world, job: world.bigquery.jobs.resources.pop(job),
    "listed short": lambda world, job: world.bigquery.jobs.resources.pop(f"{job}_0"),
    "forbidden": lambda world, job: world.bigquery.jobs.permissions.clear(),
    "redacted": lambda world, job: world.bigquery.jobs.permissions.remove("listAll"),
    "child redacted": lambda world, job: world.bigquery.jobs.resources[f"{job}_0"].pop("configuration"),
    "jobs down": lambda world, job: world.bigquery.fail(503, lambda call: "/jobs" in call.path),
    "unreachable": unreachable,
    "invocations": lambda world, job: world.dataform.fail(403, lambda call: "Invocations" in call.path),
    "too long": lambda world, job: world.configure(limits={"maxSqlBytes": len(LOOP) + 10}),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_history_that_cannot_be_read_whole_is_reported_and_removes_nothing(world, fault):
    world.configure(runtime={"lastRuns": 1})
    run(world, copy("a"))
    world.sync()
    FAULTS[fault](world, run(world, *[copy("b")] * 9)["jobId"])
    report = world.sync()
    assert (report.codes, report["changes"]) == ({"UNRESOLVED_PARAMETER", "RUN_HISTORY_UNAVAILABLE"}, [])
    assert USER not in json.dumps(report)


def test_a_statement_that_cannot_be_traced_keeps_what_it_could_hide(world):
    world.configure(runtime={"lastRuns": 1})
    run(world, copy("a"))
    world.sync()
    run(world, copy("b"), "execute immediate unexpanded")
    assert flows_after_a_sync(world, "RUN_HISTORY_UNAVAILABLE") == {"a > a_copy", "b > b_copy"}


def test_a_script_with_too_many_children_is_not_even_listed(world):
    job = run(world, copy("a"))["jobId"]
    world.bigquery.jobs.resources[job]["statistics"]["numChildJobs"] = "100000"
    [warning] = world.sync().warnings("RUN_HISTORY_UNAVAILABLE")
    assert (f"{MAX_CHILD_JOBS:,}" in warning["message"], len(job_calls(world))) == (True, 1)


def test_a_window_past_the_bound_on_invocations_is_not_whole(world, monkeypatch):
    monkeypatch.setattr(windows, "MAX_INVOCATIONS_READ", 2)
    for task in "abc":
        run(world, copy(task))
    assert flows_after_a_sync(world, "RUN_HISTORY_UNAVAILABLE") == {"b > b_copy", "c > c_copy"}


def test_a_busy_environment_does_not_cut_anothers_window(world, monkeypatch):
    monkeypatch.setattr(windows, "MAX_INVOCATIONS_READ", 2)
    world.release(operation("ops.copy", LOOP), environment="dev")
    run(world, copy("a"))
    for _ in range(3):
        world.dataform.invoke(resource_name("shop"), "dev", states={"ops.copy": "SKIPPED"})
    assert flows_after_a_sync(world, "RUN_HISTORY_UNAVAILABLE") == {"a > a_copy"}


def test_nothing_of_a_jobs_text_or_user_gets_out(world, caplog):
    world.configure(capabilities={"formulas": "full"})
    world.bigquery.add_table("acme.raw.closed")
    run(
        world,
        "insert out.a_copy select id + 424242, concat(name, 'hunter2') /* hunter2 */ from raw.a",
        "insert out.b_copy select id, name from raw.b where name = hunter2",
        "insert out.c_copy select id, name from raw.closed where name = hunter2",
        "insert out.c_copy select * from raw.hunter2",
        "insert 'hunter2'",
        failed("select 'hunter2'"),
    )
    with caplog.at_level("INFO"):
        written = json.dumps([world.sync(), export := world.export()]) + caplog.text
    written += "".join(file.read_text("latin-1") for file in world.folder.rglob("*") if file.is_file())
    assert [secret for secret in ("hunter2", "424242", USER) if secret in written] == []
    assert export.fields("a_copy")["name"]["properties"]["dataformFormula"] == "concat(name, ?)"


def test_switched_off_it_costs_no_call_keeps_its_flows_and_is_named_as_the_remedy(world):
    run(world, copy("a"))
    world.sync()
    world.configure(capabilities={"runtimeLineage": False})
    report = world.sync()
    assert "capabilities.runtimeLineage" in report["warnings"][0]["message"]
    assert (job_calls(world), set(evidence(world))) == ([], {"a > a_copy"})


def test_an_action_without_such_a_gap_costs_no_call(world):
    world.release(operation("ops.copy", copy("a"), "insert out.b_copy select * from lib.table_function(1)"))
    run(world, copy("a"))
    world.sync()
    assert job_calls(world) == []
    assert not any("workflowInvocations/" in call.path for call in world.dataform.calls)


@pytest.mark.parametrize(
    ("permissions", "verdict"),
    [({"get", "list", "listAll"}, "pass"), ({"get", "list"}, "FAIL"), (set(), "FAIL")],
)
def test_doctor_tries_the_permissions_on_a_job(world, permissions, verdict):
    run(world, copy("a"))
    world.bigquery.jobs.permissions = permissions
    [line] = (line for line in world.run("doctor").stdout.splitlines() if "bigquery.jobs.get and" in line)
    assert (line.split()[0], "roles/bigquery.resourceViewer" in line) == (verdict, verdict == "FAIL")
