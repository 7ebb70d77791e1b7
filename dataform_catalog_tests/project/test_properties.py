"""What must hold of every project."""

import json
from dataclasses import replace

import pytest

from dataform_catalog.insight.impact.as_json import to_json
from dataform_catalog.insight.impact.walk import find_impact
from dataform_catalog.project.graph import Node
from dataform_catalog.project.graph.from_catalog import read_graph
from dataform_catalog.project.graph.from_project import graph_of
from dataform_catalog_tests.graphs import graph, write_graph
from dataform_catalog_tests.project.generated import SOURCES, generate
from dataform_catalog_tests.project.removing import unnamed_dependents
from dataform_catalog_tests.publish.layers.planning import Planning, in_bigquery

CAPABILITIES = {"inferColumns": True, "formulas": "masked"}
NO_FLOW_PROPERTIES = {"ignored": {"flows": {"additionalProperties"}}}


def analyzed(actions):
    sources = [in_bigquery(columns, f"acme.{name}") for name, columns in SOURCES.items()]
    return Planning(*actions, bigquery=sources, capabilities=CAPABILITIES).project


@pytest.mark.parametrize("seed", range(25))
def test_impact_names_each_action_that_changes_when_a_column_is_removed_or_else_a_gap(seed):
    project = analyzed(generate(seed))
    tried = unnamed_dependents(project, graph_of(project))
    assert any(changed for changed, _ in tried.values())
    assert {column: unnamed for column, (_, unnamed) in tried.items() if unnamed} == {}


def test_that_property_can_fail():
    project = analyzed(generate(0))
    blind = replace(project, lineage={})
    assert any(unnamed for _, unnamed in unnamed_dependents(project, graph_of(blind)).values())


def answers(graph_):
    tables = [one for _, one in sorted(graph_.tables.items()) if one.holds_data]
    columns = [column for one in tables for column in one.columns]
    fields = [column._replace(path=path) for column in columns for path in graph_.nested(column)]
    return {
        (node, upstream): to_json(find_impact(graph_, [node], upstream=upstream))
        for node in (*(Node(one.name) for one in tables), *columns, *fields)
        for upstream in (False, True)
    }


@pytest.mark.parametrize("seed", range(2))
def test_a_project_and_every_catalog_give_the_same_answers(new_world, seed):
    actions = generate(seed, size=14)
    expected = answers(graph_of(analyzed(actions)))
    for world in (new_world(embedded=True), new_world(), new_world(**NO_FLOW_PROPERTIES)):
        world.configure(capabilities=CAPABILITIES)
        for name, columns in SOURCES.items():
            world.tables(name, **columns)
        # Forbidden and not absent, so that a table which SQL only mentions is an entity too.
        world.bigquery.fail(403, lambda call: "/datasets/d/" in call.path)
        world.release(*actions)
        world.sync()
        assert answers(read_graph(world.config)) == expected
        stored_flows = world.blindata.all("flows")
        assert world.embedded or any(one.get("additionalProperties") for one in stored_flows) != bool(
            world.blindata.ignored
        )
        path = write_graph(world.folder / "shop.json", graph(*actions))
        asked, stored = (
            world.run("impact", "*.id", "--json", *more).stdout for more in (["--project", path], [])
        )
        assert json.loads(asked.replace("acme/local/", "acme/eu/")) == json.loads(stored)
