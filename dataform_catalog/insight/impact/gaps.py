"""Where the catalog's flows are not the whole story, so that an empty answer can be trusted."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from dataform_catalog.catalog import properties
from dataform_catalog.diagnostics import UNREAD_CODE, Code
from dataform_catalog.project.graph import Graph, Node

DEPENDENCY_ONLY = "DEPENDENCY_ONLY"
TABLES_ONLY = "TABLES_ONLY"

MEANINGS: dict[str, str] = {
    Code.SQL_NOT_ANALYZED: "Some of its SQL was not analyzed, so it may read and write more.",
    Code.UNRESOLVED_PARAMETER: "It builds SQL or a name as it runs, so it may read and write more.",
    Code.ROUTINE_NOT_ANALYZED: "It calls a procedure, which may read and write more.",
    Code.NOTEBOOK_NOT_ANALYZED: "Some of the notebook was not analyzed, so it may read and write more.",
    Code.UNRESOLVED_COLUMN: "It names a column that could not be traced to a table.",
    Code.COLUMNS_UNAVAILABLE: "A table's columns are not known, so it may carry more than is shown.",
    Code.DATA_EXPORTED: "It exports data out of BigQuery, where lineage ends.",
    Code.TABLE_NOT_FOUND: "It names a table that BigQuery does not have.",
    Code.ACTION_DISABLED: "It is disabled, so its lineage is not published.",
    DEPENDENCY_ONLY: "Only a Dataform dependency joins these, so what is read is not known.",
    TABLES_ONLY: "Only a table flow joins these, so a column cannot be followed through it.",
}


class ImpactGap(NamedTuple):
    code: str
    table: str
    """The action's table or process entity, or the far end of a flow."""
    action: str
    file: str | None
    at: tuple[str, ...]
    """The tables on the way that it touches."""
    is_on_the_way: bool = True

    @property
    def message(self) -> str:
        return MEANINGS.get(self.code, "Its lineage is incomplete.")

    def to_json(self) -> dict[str, Any]:
        return {
            "code": self.code,
            "table": self.table,
            "action": self.action or None,
            "file": self.file,
            "at": list(self.at),
            "message": self.message,
        }


def find_gaps(graph: Graph, followed: list[Node], *, upstream: bool) -> list[ImpactGap]:
    tables = {node.table for node in followed}
    gaps = {*_of_actions(graph, tables, upstream), *_of_flows(graph, followed, upstream)}
    return sorted(gaps, key=lambda gap: (not gap.at, gap.table, gap.code, gap.action, gap.at))


def _of_actions(graph: Graph, tables: set[str], upstream: bool) -> Iterator[ImpactGap]:
    links = graph.upstream if upstream else graph.downstream
    touched: dict[str, set[str]] = {}
    for name in tables:
        for link in links.get(Node(name), ()):
            touched.setdefault(link.action, set()).add(name)
    for table in graph.tables.values():
        if not (codes := properties.split(table.properties, properties.GAPS)):
            continue
        action = table.properties.get(properties.ACTION_ID, "")
        if upstream:
            known = {table.name} if table.holds_data else set()
        else:
            known = set(map(graph.names.spell, properties.split(table.properties, properties.GAP_INPUTS)))
        at = tuple(sorted(known & tables | touched.get(action, set())))
        # Code that was not read could name any table. That is likeliest when it is known to name none.
        for code in codes if at else codes & UNREAD_CODE:
            yield ImpactGap(str(code), table.name, action, graph.file_of(action), at, bool(at) or not known)


def _of_flows(graph: Graph, followed: list[Node], upstream: bool) -> Iterator[ImpactGap]:
    links = graph.upstream if upstream else graph.downstream
    for name, by_column in {(node.table, bool(node.column)) for node in followed}:
        for link in links.get(Node(name), ()):
            is_dependency = link in graph.from_dependencies
            if is_dependency or (by_column and link in graph.tables_only):
                other = link.source if upstream else link.target
                code = DEPENDENCY_ONLY if is_dependency else TABLES_ONLY
                yield ImpactGap(code, other.table, link.action, graph.file_of(link.action), (name,))
