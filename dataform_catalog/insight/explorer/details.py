"""What the page shows of a table, a column, a nested field and a check."""

from collections.abc import Mapping
from math import inf
from typing import Any

from dataform_catalog.catalog import properties
from dataform_catalog.lineage.shapes import Path
from dataform_catalog.names import fold
from dataform_catalog.project.graph import Check, Field, Graph, Node, Table
from dataform_catalog.project.nesting import descend, paths_in, starts_of
from dataform_catalog.sql.types import Type, parse_type

Json = dict[str, Any]

_SHOWN_OTHERWISE = {
    properties.COMPUTED_BY,
    properties.FORMULA,
    properties.FORMULA_SETTING,
    properties.GAP_INPUTS,
    properties.GAPS_AND_READS,
    properties.GAPS_AND_READS_INDEX,
    properties.INFERRED,
    properties.INFERRED_POSITION,
    properties.INFERRED_TYPE,
    properties.MISSING,
    properties.POLICY_TAG_FIELDS,
    properties.POLICY_TAGS,
}


def given(**values: object) -> Json:
    return {name: value for name, value in values.items() if value}


def describe_table(graph: Graph, table: Table) -> Json:
    kind = table.properties.get(properties.RELATION_TYPE) or table.type or "TABLE"
    return {
        "name": table.name,
        "label": table.label,
        "group": table.name.removesuffix(table.label).removesuffix("."),
        "kind": "SOURCE" if kind == "DECLARATION" else kind.removeprefix("DATAFORM_"),
        "holdsData": table.holds_data,
        "columns": [_column(graph, column) for column in table.columns],
        **given(description=table.description, properties=_shown(table.properties)),
    }


def describe_check(graph: Graph, check: Check) -> Json:
    return {
        "code": check.code,
        "name": check.name,
        "columns": {table: sorted(tested) for table, tested in check.tested.items() if table in graph.tables},
        **given(
            description=check.description,
            disabled=not check.enabled,
            environment=check.environment,
            file=check.file,
            lastRun=check.last_run and properties.timestamp(check.last_run),
        ),
    }


def nested_paths(graph: Graph, column: Node) -> list[Path]:
    """In the order of its type. Those that only SQL names come after their siblings."""
    typed = {path: position for position, path in enumerate(paths_in(parse_type(graph.field(column).type)))}

    def order(path: Path) -> list[tuple[float, Path]]:
        return [(typed.get(start, inf), start) for start in starts_of(path)]

    return sorted(graph.nested(column), key=order)


def _column(graph: Graph, node: Node) -> Json:
    field, paths = graph.field(node), nested_paths(graph, node)
    type_ = parse_type(field.type) if paths else None
    description, of_nested = _split_description(field)
    nested = [
        given(
            path=path,
            type=_outline(descend(type_, path)[1]),
            description=of_nested.pop(fold(".".join(path)), None),
            tags=_tags(field, path),
        )
        for path in paths
    ]
    return given(
        name=field.name,
        type=_outline(type_) or field.type,
        description=description,
        inferred=field.is_inferred,
        missing=properties.MISSING in field.properties,
        formula=field.formula,
        tags=_tags(field, ()),
        properties=_shown(field.properties),
        nested=nested,
        onlyDocumented=of_nested,
    )


def _split_description(column: Field) -> tuple[str, dict[str, str]]:
    """A catalog has no nested fields, so each one's description is a line of its column's."""
    own, nested, start = [], {}, f"`{fold(column.name)}."
    for line in (column.description or "").split("\n"):
        name, separator, description = line.partition("`: ")
        if separator and fold(name).startswith(start):
            nested[fold(name).removeprefix(start)] = description
        else:
            own.append(line)
    return "\n".join(own), nested


def _outline(type_: Type | None) -> str | None:
    """Without a struct's fields, which are listed one by one."""
    if type_ is None or type_.is_flat:
        return str(type_) if type_ and type_.is_certain else None
    return "ARRAY<STRUCT>" if type_.element else type_.name


def _tags(field: Field, path: Path) -> list[str]:
    return sorted({tag.name for tag in field.policy_tags if [*map(fold, tag.path)] == [*map(fold, path)]})


def _shown(stored: Mapping[str, str]) -> dict[str, str]:
    return {name: stored[name] for name in sorted(stored.keys() - properties.MARKS - _SHOWN_OTHERWISE)}
