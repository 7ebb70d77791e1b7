"""Moves the lineage of a shard that was traced with its own columns onto its wildcard's entity."""

from dataclasses import replace
from typing import TypeVar

from dataform_catalog.lineage.result import ColumnEdge, TableEdge, Trace
from dataform_catalog.names import ColumnName, FieldName, TableName, fold
from dataform_catalog.project.tables import KnownTables

_Name = TypeVar("_Name", ColumnName, FieldName)


def on_wildcards(trace: Trace, known: KnownTables) -> Trace:
    shards = known.differing_shards.keys() & {*trace.reads, *trace.writes}
    if not shards:
        return trace
    columns = {shard: known.facts[known.differing_shards[shard]].column_names for shard in shards}

    def table(name: TableName) -> TableName:
        return known.differing_shards.get(name, name)

    def moved(name: _Name) -> _Name:
        return name._replace(table=table(name.table))

    def is_kept(edge: ColumnEdge) -> bool:
        """A column that only an older shard has is no field, and that is no fault."""
        has_fields = all(end.table not in shards or fold(end.name) in columns[end.table] for end in edge)
        return has_fields and table(edge.source.table) != table(edge.target.table)

    def of_edge(edge: TableEdge | ColumnEdge) -> Trace:
        if isinstance(edge, TableEdge):
            tables = TableEdge(*map(table, edge))
            return Trace(table_edges={tables}, conditional={tables} if edge in trace.conditional else set())
        new = ColumnEdge(moved(edge.source), moved(edge.target))
        return Trace(
            column_edges={new},
            transformations={new: trace.transformations[edge]},
            paths={new: trace.paths[edge]},
            conditional={new} if edge in trace.conditional else set(),
        )

    rest = replace(
        trace,
        table_edges=set(),
        column_edges=set(),
        transformations={},
        paths={},
        conditional=set(),
        reads={},
        gaps=[replace(gap, target=gap.target and table(gap.target)) for gap in trace.gaps],
        types={moved(column): type_ for column, type_ in trace.types.items()},
        field_reads=set(map(moved, trace.field_reads)),
        filters={(moved(name), how) for name, how in trace.filters},
        writes={table(name): schema for name, schema in trace.writes.items()},
    )
    # Two shards can give one edge, so each goes through the rules of merging.
    return Trace.merged(
        [
            rest,
            *(of_edge(edge) for edge in trace.table_edges if table(edge.source) != table(edge.target)),
            *map(of_edge, filter(is_kept, trace.column_edges)),
            *(Trace(reads={table(name): names}) for name, names in trace.reads.items()),
        ]
    )
