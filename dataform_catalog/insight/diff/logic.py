"""What is computed differently: other sources, another formula, or another choice of rows."""

from collections import defaultdict
from collections.abc import Iterator, Set
from typing import NamedTuple

from dataform_catalog.lineage.formula import Formula
from dataform_catalog.lineage.result import Trace, Transformation
from dataform_catalog.names import ColumnName, TableName, fold
from dataform_catalog.project.graph import Node

_Sources = dict[str, dict[ColumnName, Transformation]]


class LogicChange(NamedTuple):
    node: Node
    """A column, or a table for its filters, joins and grouping."""
    before: Formula | None
    after: Formula | None
    file: str | None

    def parts(self) -> Iterator[Node]:
        """What can hold other values: of a struct, only the fields that changed."""
        return _parts(self.node, self.before, self.after)


def _parts(node: Node, before: Formula | None, after: Formula | None) -> Iterator[Node]:
    was, now = ((formula and formula.fields) or {} for formula in (before, after))
    changed = [key for key in {**was, **now} if _differ(was.get(key), now.get(key))]
    # Fields in another order change whatever matches them by position.
    keeps_order = [key for key in was if key in now] == [key for key in now if key in was]
    if not (was and now and changed and keeps_order):
        yield node
        return
    for key in changed:
        yield from _parts(node._replace(path=(*node.path, key)), was.get(key), now.get(key))


def _differ(before: Formula | None, after: Formula | None) -> bool:
    return (before and before.digest) != (after and after.digest)


def logic_changes(
    table: TableName, old: list[Trace], new: list[Trace], kept: dict[str, str], file: str | None
) -> Iterator[LogicChange]:
    """`kept` spells the columns that both versions have, by folded name."""
    before, after = _formulas(table, old), _formulas(table, new)
    for key, name in {"": "", **kept}.items():
        was, now = (Formula.any_of(one[key]) if key in one else None for one in (before, after))
        if _differ(was, now):
            yield LogicChange(Node(str(table), name), was, now, file)


def _formulas(table: TableName, traces: list[Trace]) -> dict[str, list[Formula]]:
    """By folded column name. That of the rows has none."""
    formulas: defaultdict[str, list[Formula]] = defaultdict(list)
    for trace in traces:
        if table in trace.row_formulas:
            formulas[""].append(trace.row_formulas[table])
        for column, formula in trace.formulas.items():
            if column.table == table:
                formulas[fold(column.name)].append(formula)
    return formulas


def lineage_changes(
    table: TableName, old: list[Trace], new: list[Trace], kept: dict[str, str]
) -> Iterator[tuple[Node, str]]:
    was, now = (
        {edge.source for trace in traces for edge in trace.table_edges if edge.target == table}
        for traces in (old, new)
    )
    if was != now:
        yield Node(str(table)), _describe(was, now)
    before, after = _sources(table, old), _sources(table, new)
    for key, name in kept.items():
        if (had := before[key]) != (has := after[key]):
            yield Node(str(table), name), _describe(had.keys(), has.keys()) or _describe_kinds(had, has)


def _sources(table: TableName, traces: list[Trace]) -> _Sources:
    sources: _Sources = defaultdict(dict)
    for trace in traces:
        for edge in trace.column_edges:
            if edge.target.table == table:
                source = ColumnName(edge.source.table, fold(edge.source.name))
                sources[fold(edge.target.name)][source] = trace.transformations[edge]
    return sources


def _describe(before: Set[object], after: Set[object]) -> str:
    parts = {"now from": after - before, "no longer from": before - after}
    return "; ".join(
        f"{words} {', '.join(sorted(map(str, names)))}" for words, names in parts.items() if names
    )


def _describe_kinds(before: dict[ColumnName, Transformation], after: dict[ColumnName, Transformation]) -> str:
    return "; ".join(
        f"{after[source].name.lower()} of {source}, was {before[source].name.lower()}"
        for source in sorted(after)
        if after[source] != before[source]
    )
