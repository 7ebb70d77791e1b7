"""Where the definition of a called routine comes from."""

from dataform_catalog.bigquery.metadata import RoutineMetadata
from dataform_catalog.diagnostics import Code
from dataform_catalog.names import TableName
from dataform_catalog_tests.graphs import graph, operation
from dataform_catalog_tests.publish.layers.planning import Planning, snapshot

ON = {"routineLineage": True, "inferColumns": True}
CALL = operation("d.run", "call d.fill()")


def procedure(source, name="d.fill"):
    return f"create procedure {name}() begin insert d.out (x) select x from {source}; end"


class Counting(Planning):
    def routines(self, names):
        self.asked = [*getattr(self, "asked", ()), [name.name for name in names]]
        return self.tables(names)


def sources(planning):
    return {
        instance.environment.name: {edge.source.name for edge in lineage.trace.table_edges}
        for instance, lineage in planning.project.lineage.items()
        if instance.action.target.name == "run"
    }


def in_bigquery(**statements):
    return {
        TableName("acme", "d", name): RoutineMetadata("PROCEDURE", statement=statement)
        for name, statement in statements.items()
    }


def test_each_environment_calls_its_own_definition_and_else_bigquerys():
    read = snapshot(
        production=graph(CALL, operation("d.fill", procedure("raw.live"))),
        dev=graph(CALL, operation("d.fill", procedure("raw.draft"))),
        old=graph(CALL, operation("d.fill", procedure("raw.off"), disabled=True)),
    )
    planning = Planning(read=read, routines=in_bigquery(fill=procedure("raw.stored")), capabilities=ON)
    assert sources(planning) == {"production": {"live"}, "dev": {"draft"}, "old": {"stored"}}


def test_routines_are_read_together_and_once():
    routines = in_bigquery(
        fill="create procedure d.fill() begin call d.deep(); call d.other(); end",
        other="create procedure d.other() begin call d.deep(); end",
        deep=procedure("raw.a", "d.deep"),
    )
    planning = Counting(
        CALL, operation("d.more", "call d.other(); call d.fill()"), routines=routines, capabilities=ON
    )
    assert planning.asked == [["fill", "other"], ["deep"]]
    assert sources(planning) == {"production": {"a"}}


def test_switched_off_nothing_is_read_and_the_gap_names_the_capability():
    planning = Counting(CALL, operation("d.fill", procedure("raw.a")))
    (gap,) = (gap for lineage in planning.project.lineage.values() for gap in lineage.trace.gaps)
    assert (gap.code, hasattr(planning, "asked")) == (Code.ROUTINE_NOT_ANALYZED, False)
    assert "capabilities.routineLineage" in gap.remedy
