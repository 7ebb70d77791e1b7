"""The calls to Google Cloud that run history and routine lineage add to a sync."""

from rich.console import Console
from rich.table import Table

from dataform_catalog_tests.benchmarks.sync import new_world
from dataform_catalog_tests.graphs import operation, table
from dataform_catalog_tests.run_history import LOOP, copy, set_up
from dataform_catalog_tests.world import resource_name

SIZES = (
    (20, 0, 0, 5),
    (20, 1, 0, 5),
    (200, 1, 0, 5),
    (20, 1, 0, 50),
    (20, 10, 0, 5),
    (20, 0, 1, 5),
    (20, 0, 10, 5),
)


def added_calls(plain, loops, callers, runs):
    """To Dataform and to BigQuery, by switching both capabilities on."""
    with new_world(embedded=True) as world:
        set_up(world).bigquery.add_routine("acme.lib.copy_a", copy("a"))
        world.release(
            *(table(f"d.t{n}") for n in range(plain)),
            *(operation(f"ops.loop{n}", LOOP) for n in range(loops)),
            *(operation(f"ops.caller{n}", "call lib.copy_a()") for n in range(callers)),
            operation("ops.plain", copy("a")),  # So that both syncs read these tables.
        )
        for _ in range(runs):
            for action in world.dataform.actions[world.dataform.invoke(resource_name("shop"), "production")]:
                world.bigquery.jobs.add(action["bigqueryAction"]["jobId"], copy("a"), location="US")
        counts = []
        for is_on in (False, True):
            world.configure(capabilities={"runtimeLineage": is_on, "routineLineage": is_on})
            world.sync()
            counts.append((len(world.dataform.calls), len(world.bigquery.calls)))
        return [on - off for off, on in zip(*counts, strict=True)]


def main():
    headings = ("Tables", "Loops", "Callers of one procedure", "Runs so far", "Dataform", "BigQuery")
    results = Table(*headings, title="Calls added by runtimeLineage and routineLineage")
    for sizes in SIZES:
        results.add_row(*map(str, (*sizes, *added_calls(*sizes))))
    Console(width=110).print(results)


if __name__ == "__main__":
    main()
