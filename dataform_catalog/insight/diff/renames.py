"""Tables that only changed their name."""

from collections import ChainMap, Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from dataform_catalog.dataform.snapshot import Action, Script, Snapshot
from dataform_catalog.names import TableName
from dataform_catalog.project.pipeline import ActionInstance, Pipeline


class Rename(NamedTuple):
    before: str
    after: str
    tables: int | None = None
    """For a dataset, how many tables moved with it."""


def find_renames(old: Pipeline, new: Pipeline) -> dict[ActionInstance, ActionInstance]:
    """Each table that is gone, with the one new table that has its name, its file to itself, or its SQL."""
    gone = [one for one in old.instances if one.has_table and one.entity not in new.tables]
    arrived = [one for one in new.instances if one.has_table and one.entity not in old.tables]
    files = Counter(one.action.file_path for side in (old, new) for one in side.instances if one.has_table)
    renames: dict[ActionInstance, ActionInstance] = {}
    names: dict[str, str] = {}

    def own_file(action: Action) -> Hashable:
        """Its file, if that gives one table in each version."""
        return action.file_path if files[action.file_path] == 2 else None

    def sql(action: Action) -> Hashable:
        return _with_names(action.scripts, ChainMap({str(action.target): ""}, names))

    marks: list[Callable[[Action], Hashable]] = [own_file, lambda action: action.target.name, sql]
    for mark in marks:
        groups: defaultdict[Hashable, list[ActionInstance]] = defaultdict(list)
        paired = {*renames, *renames.values()}
        for instance in (*gone, *arrived):
            if instance not in paired and (found := mark(instance.action)):
                groups[instance.role, found].append(instance)
        for group in groups.values():
            match group:
                case [before, after] if before.entity in old.tables and after.entity not in old.tables:
                    renames[before] = after
                    names[str(before.entity)] = str(after.entity)
    return renames


def under_new_names(snapshot: Snapshot, renames: Mapping[ActionInstance, ActionInstance]) -> Snapshot:
    """The old version as if its tables had always had their new names, so that only real changes differ."""
    built = {old.entity: new.action for old, new in renames.items()}
    names = {table: action.target for table, action in built.items()}
    dotted = {str(old): str(new) for old, new in names.items()}

    def rename(action: Action) -> Action:
        return replace(
            action,
            target=names.get(action.target, action.target),
            canonical_target=built.get(action.target, action).canonical_target,
            parent=action.parent and names.get(action.parent, action.parent),
            dependencies=tuple(names.get(name, name) for name in action.dependencies),
            scripts=_with_names(action.scripts, dotted),
        )

    environments = [replace(one, actions=tuple(map(rename, one.actions))) for one in snapshot.environments]
    return replace(snapshot, environments=tuple(environments))


def _with_names(scripts: Iterable[Script], names: Mapping[str, str]) -> tuple[Script, ...]:
    def in_sql(sql: str) -> str:
        # As `ref()` and `self()` write a name: whole, in backticks.
        return "`".join(names.get(part, part) for part in sql.split("`"))

    return tuple(
        Script(tuple(map(in_sql, one.before)), one.query and in_sql(one.query), tuple(map(in_sql, one.after)))
        for one in scripts
    )


def summarized(pairs: Iterable[tuple[TableName, TableName]]) -> list[Rename]:
    """Tables that kept their name and moved together are one rename, of their dataset."""
    moves: defaultdict[tuple[str, str, str], list[Rename]] = defaultdict(list)
    for old, new in sorted(pairs):
        apart = "" if old.name == new.name else old.name  # One with a new name joins no other.
        moves[".".join(old[:2]), ".".join(new[:2]), apart].append(Rename(str(old), str(new)))
    return [
        tables[0] if len(tables) == 1 else Rename(before, after, len(tables))
        for (before, after, _), tables in moves.items()
    ]
