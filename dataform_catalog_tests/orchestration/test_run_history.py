from dataform_catalog_tests.run_history import copy, run, set_up


def test_flows_from_history_follow_the_window_as_on_the_command_line(location, world):
    set_up(world).configure(runtime={"lastRuns": 1})
    for task in "ab":
        run(world, copy(task))
        location.sync()
        assert set(world.export().table_flows) == {f"{task} > {task}_copy"}
    assert world.sync()["changes"] == []
