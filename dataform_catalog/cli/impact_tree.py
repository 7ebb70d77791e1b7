"""An impact as a person reads it: a tree, the gaps, and a line of totals."""

from collections import defaultdict, deque
from collections.abc import Iterator

from rich.text import Text

from dataform_catalog.catalog import properties
from dataform_catalog.cli.console import text
from dataform_catalog.insight.diff.keys import key_columns
from dataform_catalog.insight.impact.walk import Impact
from dataform_catalog.names import fold
from dataform_catalog.project.graph import FILTER, Link, Node
from dataform_catalog.project.table_names import split_action_id
from dataform_catalog.wording import counted

_MAX_DEPTH = 12
"""A deeper branch goes on as a tree of its own, or its names would run off the screen."""
_MAX_GAPS_ELSEWHERE = 5
_HOW = {
    "IDENTITY": ("copied", "green"),
    "TRANSFORMATION": ("transformed", "green"),
    "AGGREGATION": ("aggregated", "green"),
    FILTER: ("filter or join only", "magenta"),
}


def tree_lines(impact: Impact) -> Iterator[Text]:
    yield from _Tree(impact).lines()
    yield from _gap_lines(impact)
    yield _summary(impact)


class _Tree:
    """Each table or column is opened once, so diamonds and cycles cost a line each."""

    def __init__(self, impact: Impact) -> None:
        self._impact = impact
        self._graph = impact.graph
        self._opened: set[Node] = set()
        self._children: defaultdict[Node, list[Link]] = defaultdict(list)
        for step in impact.steps:
            self._children[impact.near_end(step)].append(step)
        self._reached = set(map(impact.far_end, impact.steps))
        # A match that another match leads to is shown in its place there.
        self._roots = deque(sorted(impact.matches, key=lambda node: node in self._reached))

    def lines(self) -> Iterator[Text]:
        while self._roots:
            if (root := self._roots.popleft()) not in self._opened:
                yield text((root, "bold"), *self._keys(root))
                yield from self._below(root)
                yield text()

    def _below(self, root: Node) -> Iterator[Text]:
        pending = self._open(root, "", "")
        while pending:
            item, indent, is_last, scope = pending.pop()
            branch = text((indent + ("└── " if is_last else "├── "), "dim"))
            if isinstance(item, Text):
                yield branch + item
                continue
            node, note = self._impact.far_end(item), ""
            if bool(node.column) == bool(self._impact.near_end(item).column):
                if node in self._opened:
                    note = "  (see above)" if node in self._children or node in self._impact.checks else ""
                elif len(indent) >= 4 * _MAX_DEPTH and node in self._children:
                    note = "  (continued below)"
                    self._roots.appendleft(node)
                else:
                    deeper = indent + ("    " if is_last else "│   ")
                    pending += self._open(node, deeper, split_action_id(item.action)[0])
            yield branch + text(*self._describe(item, node, scope), (note, "dim"))

    def _open(self, node: Node, indent: str, scope: str) -> list[tuple[Link | Text, str, bool, str]]:
        """The lines under a node, last first."""
        self._opened.add(node)
        table = self._graph.tables[node.table]
        scope = scope or split_action_id(table.properties.get(properties.ACTION_ID, ""))[0]
        items: list[Link | Text] = []
        if not node.column and (fed := [one.column for one in table.columns if one in self._reached]):
            items.append(text(("columns: ", "dim"), ", ".join(fed)))
        for check in self._impact.checks.get(node, ()):
            file = check.properties.get(properties.FILE_PATH, "")
            items.append(text(("check ", "yellow"), check.name, (f"  {file}".rstrip(), "dim")))
        items += self._children.get(node, ())
        return [(item, indent, item is items[-1], scope) for item in reversed(items)]

    def _describe(self, step: Link, node: Node, scope: str) -> Iterator[tuple[object, str]]:
        yield node, "cyan"
        if self._graph.may_carry(step):
            yield "  read, and perhaps carried", "yellow"
        elif step.how in _HOW and (step.source.column or step.how == FILTER):
            label, style = _HOW[step.how]
            yield f"  {label}", style
        yield from self._keys(node)
        own_scope, target = split_action_id(step.action)
        place = self._graph.file_of(step.action) or target or "another job's flow"
        repository = f" in {own_scope.rpartition('/')[2]}" if own_scope not in (scope, "") else ""
        yield f"  {place}{repository}", "dim"

    def _keys(self, node: Node) -> Iterator[tuple[str, str]]:
        stored = self._graph.tables[node.table].properties
        settings = key_columns(
            properties.split(stored, properties.UNIQUE_KEY),
            stored.get(properties.PARTITION_BY),
            properties.split(stored, properties.CLUSTER_BY),
        )
        return ((f"  [{setting}]", "yellow") for name, setting in settings if name == fold(node.column))


def _gap_lines(impact: Impact) -> Iterator[Text]:
    near = [gap for gap in impact.gaps if gap.is_on_the_way]
    far = [gap for gap in impact.gaps if not gap.is_on_the_way]
    if near:
        yield text(("Gaps on the way", "bold yellow"))
        for gap in near:
            at = f" (at {', '.join(gap.at)})" if set(gap.at) - {gap.table} else ""
            yield text("  ", (gap.code, "yellow"), f"  {gap.table}{at}", (f"  {gap.file or ''}", "dim"))
            yield text((f"    {gap.message}", "dim"))
        yield text()
    if places := sorted({gap.file or gap.table for gap in far}):
        more = len(places) - _MAX_GAPS_ELSEWHERE
        listed = ", ".join(places[:_MAX_GAPS_ELSEWHERE]) + (f" and {more:,} more" if more > 0 else "")
        yield text((f"Code that was not analyzed, with no known link to these tables: {listed}.", "dim"))


def _summary(impact: Impact) -> Text:
    found = impact.to_json()
    nouns = {"tables": "table", "columns": "column", "actions": "action", "qualityChecks": "quality check"}
    nouns["systems"] = "other system"
    counts = ", ".join(counted(len(found[key]), noun) for key, noun in nouns.items() if found[key])
    gaps = counted(len(found["gaps"]), "gap") if found["gaps"] else "No gaps"
    direction = "Upstream" if impact.upstream else "Downstream"
    return text((f"{direction}: {counts or 'nothing found'}. {gaps} on the way.", "bold"))
