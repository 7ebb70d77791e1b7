"""Follows other values downstream, by field lineage."""

from collections.abc import Iterator

from dataform_catalog.insight.diff.code import hides_sources
from dataform_catalog.project.graph import Link, LinkKind, Node
from dataform_catalog.project.graph.from_project import graph_of
from dataform_catalog.project.model import Project
from dataform_catalog.project.nesting import overlap


class Reach:
    """A whole table stands for its choice of rows, on which everything that reads it depends."""

    def __init__(self, project: Project) -> None:
        self._graph = graph_of(project)
        self._writes = {(one.id, str(table)) for table, writers in project.writers.items() for one in writers}
        self._unread = {one.id for one in project.lineage if any(map(hides_sources, project.trace(one).gaps))}

    def links(self, different: set[Node]) -> Iterator[Link]:
        known = (node for node in different if node.table in self._graph.tables)
        pending = [self._graph.node(*node) if node.column else node for node in known]
        seen = set(pending)
        for node in pending:
            for link in self._links_from(node):
                yield link
                if link.target not in seen:
                    seen.add(link.target)
                    pending.append(link.target)

    def _links_from(self, node: Node) -> Iterator[Link]:
        for link in self._graph.follow(node):
            if link.kind is LinkKind.FLOW or link.may_carry:
                yield link
            elif (link.action, node.table) in self._writes:
                yield link._replace(target=node.whole)  # A statement on its own table has no flow.
        for link in self._graph.follow(node.whole) if node.column else ():
            is_opaque = link.hides_columns or link.action in self._unread
            if link.kind is LinkKind.FLOW and (is_opaque or _chooses_rows(link, node)):
                yield link


def _chooses_rows(link: Link, node: Node) -> bool:
    return any(overlap(name, node.field) for name, _ in link.flow.filters)
