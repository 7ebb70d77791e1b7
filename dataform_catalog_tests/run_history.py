"""A world whose one action copies the tables that a table of tasks lists."""

from dataform_catalog_tests.graphs import operation
from dataform_catalog_tests.world import resource_name

LOOP = """for task in (select source from meta.tasks) do
  execute immediate format("insert out.%s_copy select * from raw.%s", task.source, task.source);
end for"""


def set_up(world):
    names = [name for task in "abc" for name in (f"raw.{task}", f"out.{task}_copy")]
    world.tables(*names, id="INT64", name="STRING")
    world.tables("meta.tasks", source="STRING")
    world.release(operation("ops.copy", LOOP))
    world.configure(capabilities={"runtimeLineage": True})
    return world


def copy(task):
    return f"insert out.{task}_copy select * from raw.{task}"


def run(world, *statements, action="ops.copy", state="SUCCEEDED", at=None, location="US", **job):
    """Invokes the action, whose job runs these statements. Returns Dataform's record of that job."""
    invocation = world.dataform.invoke(
        resource_name("shop"), "production", only=[action], states={action: state}, at=at
    )
    record = world.dataform.actions[invocation][0]["bigqueryAction"]
    world.bigquery.jobs.add(record["jobId"], *statements, location=location, **job)
    return record
