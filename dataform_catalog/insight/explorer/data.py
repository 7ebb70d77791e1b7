"""The graph as the JSON that `page/catalog.js` reads."""

from collections.abc import Iterator

from pydantic.alias_generators import to_camel

from dataform_catalog.diagnostics import Diagnostic
from dataform_catalog.insight.explorer.details import (
    Json,
    describe_check,
    describe_table,
    given,
    nested_paths,
)
from dataform_catalog.insight.explorer.moves import DIRECTIONS, Moves
from dataform_catalog.insight.impact.manner import Manner
from dataform_catalog.project.graph import Graph, Node, Table
from dataform_catalog.project.pipeline import PROCESS_TYPES


def page_data(graph: Graph) -> Json:
    tables = [graph.tables[name] for name in sorted(graph.tables)]
    listed = [place for table in tables for place in _places_in(graph, table)]
    moves = Moves(graph, listed)
    check_numbers = {check.code: number for number, check in enumerate(graph.checks)}

    def table_json(table: Table) -> Json:
        is_process = table.action and table.type in PROCESS_TYPES.values()
        return describe_table(graph, table) | given(
            checks=[check_numbers[check.code] for check in table.checks],
            process=is_process and moves.through(Node(table.name), table.action),
        )

    # The first keys number further steps and gaps, which the later ones list.
    return {
        "tables": list(map(table_json, tables)),
        "checks": [describe_check(graph, check) for check in graph.checks],
        "ownGaps": moves.number_gaps(graph.gaps),
        "unplacedGaps": {direction: moves.unplaced_gaps(direction) for direction in DIRECTIONS},
        "otherPlaces": [[moves.places(node.top), node.path] for node in moves.places.items[len(listed) :]],
        "moves": moves.by_direction,
        "shards": moves.shards,
        "encounters": moves.encounters.items,
        "steps": moves.steps.items,
        "traits": [
            {to_camel(key): value for key, value in one._asdict().items()} for one in moves.traits.items
        ],
        "manners": {manner.name: manner.value for manner in Manner},
        "actions": [given(id=id_, file=graph.file_of(id_)) or None for id_ in moves.actions.items],
        "gaps": [_gap(graph, gap) for gap in moves.gaps.items],
    }


def _places_in(graph: Graph, table: Table) -> Iterator[Node]:
    """In the order in which the page numbers them too."""
    yield Node(table.name)
    for column in table.columns:
        yield column
        yield from (column._replace(path=path) for path in nested_paths(graph, column))


def _gap(graph: Graph, gap: Diagnostic) -> Json:
    return given(
        code=gap.code,
        subject=gap.subject,
        action=gap.action,
        about=gap.table and graph.spell(str(gap.table)),
        message=gap.message,
        remedy=gap.remedy,
    )
