"""Who outside the project needs what a new version removes, as far as the catalog knows."""

from collections import Counter
from collections.abc import Iterator

from dataform_catalog.diagnostics import Diagnostic
from dataform_catalog.insight.diff.breaks import READS, TESTS, Name, Reader
from dataform_catalog.insight.impact.walker import Walker
from dataform_catalog.names import FieldName, TableName, fold
from dataform_catalog.project.graph import Graph, Node
from dataform_catalog.project.graph.table_names import repository_id, scope_of, split_action_id
from dataform_catalog.project.pipeline import ActionInstance


class OtherReaders:
    """The project's own entries in the catalog are out of date, and are left out."""

    def __init__(self, graph: Graph, builders: dict[TableName, ActionInstance], scope: str) -> None:
        self._graph, self._walker = graph, Walker(graph)
        built = [graph.tables[name] for name in {graph.spell(str(t)) for t in builders} & graph.tables.keys()]
        owners = Counter(scope_of(table.action) for table in built if table.repository)
        self.knows_the_project = bool(built)
        # A folder's name says nothing of its repository, which is the one that builds most of its tables.
        self._own_scope = max(sorted(owners), key=owners.__getitem__, default=scope)
        self._own_targets = {str(instance.action.canonical_target) for instance in builders.values()}

    def of(self, name: Name) -> Iterator[Reader]:
        if not (node := self._node(name)):
            return
        for link in self._graph.follow(node):
            yield from self._reader(link.action, link.target.table, READS, self._graph.file_of(link.action))
        for check in self._walker.move(node).checks:
            yield from self._reader(check.action, check.name, TESTS, check.file)

    def gaps(self, names: list[Name]) -> list[Diagnostic]:
        """Those of others that `impact` meets at its first step: each could hide a reader."""
        found = list(self._walker.anywhere) if names else []
        for name in names:
            table = name.table if isinstance(name, FieldName) else name
            if node := self._node(name) or self._node(table):
                found += self._walker.move(node).gaps
        own = repository_id(self._own_scope)
        return [
            gap
            for gap in dict.fromkeys(found)
            if (self._is_other(gap.action) if gap.action else gap.subject != own)
        ]

    def _node(self, name: Name) -> Node | None:
        table, path = name if isinstance(name, FieldName) else (name, ())
        stored = self._graph.tables.get(self._graph.spell(str(table)))
        if stored is None or (path and fold(path[0]) not in stored.fields):
            return None
        return self._graph.node(stored.name, path[0], path[1:]) if path else Node(stored.name)

    def _is_other(self, action: str) -> bool:
        scope, target = split_action_id(action)
        return scope != self._own_scope and target not in self._own_targets

    def _reader(self, action: str, name: str, reason: str, file: str | None) -> Iterator[Reader]:
        if self._is_other(action):
            scope, target = split_action_id(action)
            yield Reader(target or name, reason, action, file or "", repository_id(scope) or "another job")
