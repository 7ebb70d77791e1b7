"""Finds the tables, columns and nested fields that a name, a glob or a policy tag means."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import lru_cache

from dataform_catalog.errors import InputError
from dataform_catalog.lineage.shapes import Path
from dataform_catalog.names import fold
from dataform_catalog.project.graph import Graph, Node

_MAX_SUGGESTIONS = 5
_GLOB_MARKS = frozenset("*?[")


def select(graph: Graph, name: str | None, policy_tag: str | None) -> list[Node]:
    """With both, the tagged columns among those that the name selects."""
    nodes = _named(graph, name.strip().replace("`", "")) if name else list(map(Node, graph.tables))
    return sorted(_tagged(graph, nodes, policy_tag.strip()) if policy_tag else nodes)


def _named(graph: Graph, name: str) -> list[Node]:
    # Before globs, since the name of a wildcard table holds a star.
    if exact := _exact(graph, name):
        return [exact]
    if _GLOB_MARKS.isdisjoint(name):
        raise _not_found(f"The catalog has no table or column {name}.", _nearest(graph, name))
    if not (nodes := list(_globbed(graph, name))):
        raise _not_found(f"No table or column of the catalog matches {name}.", _nearest_globs(graph, name))
    return nodes


def _globbed(graph: Graph, glob: str) -> Iterator[Node]:
    for table in graph.tables.values():
        if fnmatchcase(table.name, glob):
            yield Node(table.name)
        else:
            yield from (node for column in table.columns for node in _matching(graph, column, glob))


def _matching(graph: Graph, column: Node, glob: str) -> Iterator[Node]:
    """The column, or else the outermost of its fields that match."""
    last: Path | None = None
    ending = glob.rpartition(".")[2]
    for path in ((), *graph.nested(column, ending if _GLOB_MARKS.isdisjoint(ending) else None)):
        if last is None or path[: len(last)] != last:
            node = Node(column.table, column.column, path)
            if any(fnmatchcase(f"{node.table}.{fold(node.field)}", one) for one in _spellings(glob)):
                last = path
                yield node


@lru_cache(maxsize=1)
def _spellings(glob: str) -> set[str]:
    """Tables match with case and fields without, and any of a glob's dots may be the one between them."""
    return {glob[:at] + fold(glob[at:]) for at in range(len(glob)) if glob[at] == "."} or {fold(glob)}


def _nearest_globs(graph: Graph, glob: str) -> list[str]:
    start, _, last = glob.rpartition(".")
    if last == "*":
        return [f"{name}.*" for name in _closest_starts(graph, start)]
    if any(fnmatchcase(table, f"*.{glob}") for table in graph.tables):
        return [f"*.{glob}"]
    names = {name for table in graph.tables.values() for name in (table.label, *table.fields)}
    return [f"*.{name}" for name in _closest(last, {name: name for name in sorted(names)})]


def _closest_starts(graph: Graph, name: str, cutoff: float = 0.6) -> list[str]:
    """Projects, datasets and tables."""
    tables = (table.name for table in graph.tables.values() if table.holds_data)
    starts = {table.rsplit(".", cut)[0] for table in tables for cut in range(3)}
    return _closest(name, {_like(name, start): start for start in sorted(starts)}, cutoff)


def _exact(graph: Graph, name: str) -> Node | None:
    parts = name.split(".")
    for length in range(len(parts), 0, -1):
        table, below = graph.spell(".".join(parts[:length])), parts[length:]
        if table not in graph.tables:
            continue
        if not below:
            return Node(table)
        if fold(below[0]) in graph.tables[table].fields:
            node = graph.node(table, below[0], tuple(below[1:]))
            if len(below) == 1 or (
                len(node.path) == len(below) - 1 and node.path in graph.nested(node.top, below[-1])
            ):
                return node
    return None


def _nearest(graph: Graph, name: str) -> list[str]:
    start, _, last = name.rpartition(".")
    if parent := _exact(graph, start):
        if not parent.column:
            return _closest(last, {node.column: str(node) for node in graph.tables[parent.table].columns}, 0)
        fields = (path[-1] for path in graph.nested(parent.top) if path[:-1] == parent.path)
        return _closest(last, {field: f"{parent}.{field}" for field in fields}, 0) or [str(parent)]
    ending = f".{name}".lower()
    stored = (table for table in graph.tables.values() if table.holds_data)
    nodes = (node for table in stored for node in (Node(table.name), *table.columns))
    if endings := sorted(str(node) for node in nodes if f".{node}".lower().endswith(ending)):
        return endings[:_MAX_SUGGESTIONS]
    if nested := sorted(str(node) for node in _globbed(graph, f"*.{name}") if node.path):
        return nested[:_MAX_SUGGESTIONS]
    if groups := _closest_starts(graph, name, cutoff=1):  # A whole project or dataset.
        return [f"{group}.*" for group in groups]
    # Tables first: comparing with every column of a large catalog would take minutes.
    tables = {*_closest_tables(graph, name), *_closest_tables(graph, start)}
    near = (node for table in sorted(tables) for node in (Node(table), *graph.tables[table].columns))
    return _closest(name, {_like(name, str(node)): str(node) for node in near})


def _closest_tables(graph: Graph, name: str) -> list[str]:
    return _closest(name, {_like(name, table): table for table in graph.tables})


def _like(typed: str, name: str) -> str:
    """As many of the name's last parts as were typed."""
    return ".".join(name.split(".")[-typed.count(".") - 1 :])


def _closest(word: str, choices: dict[str, str], cutoff: float = 0.6) -> list[str]:
    folded = {spelling.lower(): name for spelling, name in choices.items()}
    return [folded[match] for match in get_close_matches(word.lower(), folded, 3, cutoff)]


def _tagged(graph: Graph, nodes: list[Node], wanted: str) -> list[Node]:
    tags: defaultdict[Node, set[str]] = defaultdict(set)
    for node in nodes:
        for column in [node] if node.column else graph.tables[node.table].columns:
            for tag in graph.field(column).policy_tags:
                tagged = graph.node(column.table, column.column, tag.path)
                outer, inner = sorted((column, tagged), key=lambda one: len(one.path))
                if inner.path[: len(outer.path)] == outer.path:
                    tags[inner].add(tag.name)
    known = {tag for listed in tags.values() for tag in listed}
    matching = {tag for tag in known if fnmatchcase(tag, wanted) or fnmatchcase(tag, f"*/{wanted}")}
    if not matching:
        near = get_close_matches(wanted, known, _MAX_SUGGESTIONS, cutoff=0)
        raise _not_found(f"No such column has the policy tag {wanted}.", near)
    return [column for column, listed in tags.items() if listed & matching]


def _not_found(problem: str, suggestions: Iterable[str]) -> InputError:
    listed = "".join(f"\n{name}" for name in suggestions)
    remedy = f"Did you mean:{listed}" if listed else "Search for it with `dataform-catalog explore`."
    return InputError(f"{problem} {remedy}")
