"""Removes each column of a project in turn, and sees which actions are then analyzed differently."""

from dataform_catalog.bigquery.metadata import Reason, Unavailable
from dataform_catalog.insight.impact.walk import find_impact
from dataform_catalog.lineage.result import Schema
from dataform_catalog.names import ColumnName
from dataform_catalog.project.action_tracer import ActionTracer
from dataform_catalog.project.routines import KnownRoutines
from dataform_catalog.project.tables import KnownTables


class _Nothing:
    def tables(self, names):
        return dict.fromkeys(names, Unavailable(Reason.SWITCHED_OFF))

    routines = tables


def unnamed_dependents(project, graph):
    """For each column, the actions that change without it, and those of them that `impact` is silent on."""
    known = KnownTables(project.pipeline, _Nothing(), lambda names: {})
    known.facts = project.tables
    routines = KnownRoutines(project.pipeline, _Nothing())
    found = {}
    for table, facts in project.tables.items():
        readers = [
            one for one in project.lineage if not one.action.disabled and _may_read(project, one, table)
        ]

        def analyses(readers=readers):
            tracer = ActionTracer(project.pipeline.config, known, routines, {})
            return {one: _analysis([*tracer.traces(one), tracer.bodies(one)]) for one in readers}

        schema, before = facts.schema, analyses()
        for column in schema.columns:
            facts.schema = Schema(tuple(one for one in schema.columns if one is not column), schema.complete)
            changed = {one.id for one, analysis in analyses().items() if analysis != before[one]}
            facts.schema = schema
            # A column is its writers' work, and they are upstream of it.
            changed -= {one.id for one in readers if column.name in _written(project, one, table)}
            impact = find_impact(graph, [graph.node(str(facts.name), column.name)])
            named = {step.action for step in impact.all_steps} | {gap.action for gap in impact.gaps}
            named |= {check.action for checks in impact.checks.values() for check in checks}
            found[ColumnName(table, column.name)] = changed, changed - named
    return found


def _may_read(project, instance, table):
    lineage = project.lineage[instance]
    read = {*lineage.trace.reads, *(lineage.bodies.reads if lineage.bodies else ())}
    return table in read or any(table in project.matches(name) for name in read)


def _written(project, instance, table):
    return [column.name for column in project.trace(instance).writes.get(table, Schema()).columns]


def _analysis(traces):
    return [
        (one.table_edges, one.column_edges, one.field_reads, one.writes, [gap.code for gap in one.gaps])
        for one in traces
        if one
    ]
