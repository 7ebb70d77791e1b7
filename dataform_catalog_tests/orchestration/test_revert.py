from dataform_catalog_tests.graphs import table


def test_a_dagster_run_is_reverted_by_its_id_from_the_command_line(location, world):
    world.tables("raw.a", "raw.b", "d.t")
    world.release(table("d.t", "select id from raw.a", description="One"))
    world.sync()
    before = world.export()
    world.release(table("d.t", "select 1 as id", description="Two"))
    run_id = location.sync().run_id
    assert world.export() != before
    assert world.run("revert", "--list").stdout.startswith(run_id)
    assert (world.run("revert", run_id).exit_code, world.export()) == (0, before)
