"""What changed between two versions of a project, and what that breaks."""

from collections import defaultdict
from collections.abc import Iterator, Set
from dataclasses import dataclass
from typing import Any, NamedTuple

from dataform_catalog.dataform.redaction import excerpt
from dataform_catalog.diagnostics import UNREAD_CODE, Code, Diagnostic
from dataform_catalog.insight.diff.breaks import Name, OtherReaders, Reader, readers_in_project
from dataform_catalog.insight.diff.missing_refs import is_missing_ref
from dataform_catalog.insight.diff.removals import Removals, find_removals
from dataform_catalog.insight.diff.versions import Compiled, Sources, Version
from dataform_catalog.insight.impact.advance import Walker
from dataform_catalog.lineage.result import Transformation
from dataform_catalog.names import ColumnName, TableName, fold
from dataform_catalog.project.graph import Graph, Node
from dataform_catalog.wording import counted

NOT_COMPARED = "NOT_COMPARED"


class Caveat(NamedTuple):
    """Something that can hide a difference or a break."""

    side: str
    """old, new, both or catalog."""
    code: str
    subject: str
    message: str


@dataclass(frozen=True)
class Diff:
    added: list[str]
    removed: list[str]
    changed: dict[str, str]
    """Each with how its lineage changed."""
    breaks: dict[str, list[Reader]]
    caveats: list[Caveat]

    @property
    def verdict(self) -> str:
        counts = {"added": len(self.added), "removed": len(self.removed), "changed": len(self.changed)}
        changes = ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
        breaks = counted(len(self.breaks), "break") if self.breaks else "No breaks found"
        sentences = [f"{breaks}; {changes or 'no table, column or lineage changed'}."]
        sides = {caveat.side for caveat in self.caveats if caveat.code == Code.COMPILATION_ERRORS}
        if sides:
            faulty = (
                "Both versions have" if sides not in ({"old"}, {"new"}) else f"The {sides.pop()} version has"
            )
            sentences.append(f"{faulty} compilation errors.")
        return " ".join(sentences)

    def to_json(self) -> dict[str, Any]:
        return {
            "added": self.added,
            "removed": self.removed,
            "changed": list(self.changed),
            "breaking": [
                {
                    "name": name,
                    "actions": sorted({reader.action for reader in readers if reader.action}),
                    "readers": [{k: v or None for k, v in one._asdict().items()} for one in readers],
                }
                for name, readers in self.breaks.items()
            ],
            "warnings": [caveat._asdict() for caveat in self.caveats],
        }


def compare(before: Compiled, after: Compiled, sources: Sources, catalog: Graph | None = None) -> Diff:
    old, new = sources.analyze(before, after)
    removals = find_removals(old, new)
    readers: defaultdict[str, set[Reader]] = defaultdict(set)
    for name, reader in readers_in_project(old, new, removals):
        readers[str(name)].add(reader)
    caveats = _caveats(old, new, removals)
    if sources.failure:
        caveats.insert(0, Caveat("both", Code.METADATA_UNAVAILABLE, "BigQuery", sources.failure))
    if catalog:
        others = OtherReaders(catalog, old)
        unbuilt: list[Name] = [*(removals.tables & old.builders.keys()), *removals.columns.values()]
        for name in unbuilt:
            readers[str(name)].update(others.of(name))
        caveats += _catalog_caveats(catalog, others, unbuilt)
    comparable = set(_comparable(old, new))
    return Diff(
        added=sorted(map(str, _added(old, new, comparable))),
        removed=sorted(map(str, (*removals.tables, *removals.columns.values()))),
        changed=dict(sorted(_changed(old, new, comparable))),
        breaks={name: sorted(readers[name]) for name in sorted(readers) if readers[name]},
        caveats=caveats,
    )


def _comparable(old: Version, new: Version) -> Iterator[TableName]:
    """Tables that both versions build from SQL that was read. The rest have a caveat."""
    for table in old.builders.keys() & new.builders.keys():
        gaps = (*old.trace(old.builders[table]).gaps, *new.trace(new.builders[table]).gaps)
        hiding = (gap for gap in gaps if gap.code in UNREAD_CODE or gap.code is Code.ACTION_DISABLED)
        is_read = all(version.columns(table) or version.table_sources.get(table) for version in (old, new))
        if is_read or not any(gap.target in (table, None) for gap in hiding):
            yield table


def _added(old: Version, new: Version, comparable: set[TableName]) -> Iterator[Name]:
    yield from new.tables.keys() - old.tables.keys()
    for table in comparable:
        known = {*old.columns(table), *(fold(column.name) for column in old.schema(table).columns)}
        for name, spelled in new.columns(table).items():
            # Where a star over unknown columns was spelled out, a copy may have been there all along.
            sources = new.column_sources.get(ColumnName(table, name), {})
            is_copy = any(one.name == name and _may_have(old, one) for one in sources)
            if name not in known and (old.schema(table).complete or not is_copy):
                yield ColumnName(table, spelled)


def _may_have(version: Version, column: ColumnName) -> bool:
    return column.table not in version.builders or not version.schema(column.table).complete


def _changed(old: Version, new: Version, comparable: set[TableName]) -> Iterator[tuple[str, str]]:
    # A script can also fill a table that no action builds.
    filled = {*old.table_sources, *new.table_sources} - old.builders.keys() - new.builders.keys()
    for table in comparable | filled:
        if how := _describe(old.table_sources.get(table, set()), new.table_sources.get(table, set())):
            yield str(table), how
    given = {table: (old.columns(table), new.columns(table)) for table in comparable}
    columns = [ColumnName(table, name) for table, (was, now) in given.items() for name in was.keys() & now]
    columns += [column for column in {*old.column_sources, *new.column_sources} if column.table in filled]
    for column in columns:
        before, after = old.column_sources.get(column, {}), new.column_sources.get(column, {})
        if before != after:
            how = _describe(set(before), set(after)) or _describe_kinds(before, after)
            spelled = given[column.table][1][column.name] if column.table in given else column.name
            yield f"{column.table}.{spelled}", how


def _describe(before: Set[Name], after: Set[Name]) -> str:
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


def _warnings(version: Version) -> set[Diagnostic]:
    # The first sentence says what happened. The remedy that follows is for a sync.
    gaps = {
        Diagnostic(
            gap.code,
            _first_sentence(gap.message),
            subject=instance.action.file_path or str(instance.action.target),
        )
        for instance, lineage in version.project.lineage.items()
        for gap in lineage.trace.gaps
    }
    errors = {
        Diagnostic(Code.COMPILATION_ERRORS, excerpt(message), subject=file or "the project")
        for file, message in version.errors
    }
    others = {one for one in version.pipeline.snapshot.warnings if one.code is not Code.COMPILATION_ERRORS}
    return gaps | errors | others


def _first_sentence(message: str) -> str:
    return f"{message.partition('. ')[0].rstrip('.')}."


def _caveats(old: Version, new: Version, removals: Removals) -> list[Caveat]:
    before, after = _warnings(old), _warnings(new)
    sides = {"new": after - before, "old": before - after, "both": before & after}
    caveats = [
        Caveat(side, warning.code, warning.subject, warning.message)
        for side, warnings in sides.items()
        for warning in sorted(warnings)
    ]
    for table, columns in sorted(removals.unsure.items()):
        unseen = f"the columns {', '.join(columns)}" if columns else "this table"
        message = f"The new version was not read well enough to tell whether it still has {unseen}."
        caveats.append(Caveat("new", NOT_COMPARED, str(table), message))
    return sorted(caveats, key=_urgency)


def _urgency(caveat: Caveat) -> tuple[bool, ...]:
    """A file that does not compile comes before the many that then cannot `ref()` it."""
    return caveat.code != Code.COMPILATION_ERRORS, caveat.code != NOT_COMPARED, is_missing_ref(caveat.message)


def _catalog_caveats(graph: Graph, others: OtherReaders, removed: list[Name]) -> Iterator[Caveat]:
    if not others.knows_the_project:
        message = "It holds no table that the old version builds. Check --config and the overrides."
        yield Caveat("catalog", NOT_COMPARED, "The catalog", message)
    nodes = [
        Node(graph.spell(str(name.table)), name.name)
        if isinstance(name, ColumnName)
        else Node(graph.spell(str(name)))
        for name in removed
    ]
    walker = Walker(graph)
    for node in (node for node in nodes if node.table in graph.tables):
        for gap in walker.advance(node).gaps:
            if others.is_other(gap.action or ""):
                yield Caveat("catalog", gap.code, gap.file or gap.subject, f"{gap.message} ({node.table})")
