from dataform_catalog_tests.run_history import copy, run, set_up
from dataform_catalog_tests.standins.bigquery_jobs import USER


def test_flows_from_history_follow_the_window_as_on_the_command_line(location, world):
    set_up(world).configure(runtime={"lastRuns": 1})
    for task in "ab":
        run(world, copy(task))
        location.sync()
        assert set(world.export().table_flows) == {f"{task} > {task}_copy"}
    assert world.sync()["changes"] == []


def test_the_event_log_has_the_warning_and_nothing_of_a_jobs_text_or_user(location, world):
    set_up(world).configure(capabilities={"formulas": "full"})
    run(world, "insert out.a_copy select id, concat(name, 'hunter2') from raw.a", "insert 'hunter2'")
    logged = repr(location.instance.all_logs(location.sync().run_id))
    assert [word in logged for word in ("RUN_HISTORY_UNAVAILABLE", "hunter2", USER)] == [True, False, False]
