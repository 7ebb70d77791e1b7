"""What the new version certainly lacks. What merely became unknown is not removed."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from dataform_catalog.diagnostics import UNREAD_CODE
from dataform_catalog.insight.diff.code import is_unchanged, left_out_of_stars
from dataform_catalog.lineage.result import Transformation
from dataform_catalog.names import FieldName, TableName, fold
from dataform_catalog.project.absence import absences, leaves_of
from dataform_catalog.project.model import Project
from dataform_catalog.project.pipeline import ActionInstance


@dataclass
class Removals:
    tables: set[TableName] = field(default_factory=set)
    actions: set[ActionInstance] = field(default_factory=set)
    """The old version's that are gone, and that others can still `ref()` or depend on."""
    fields: dict[FieldName, FieldName] = field(default_factory=dict)
    """Columns and nested fields of tables that stay: each folded name, with its old spelling."""
    unsure: defaultdict[TableName, list[str]] = field(default_factory=lambda: defaultdict(list))
    """Columns that are no longer seen but may still be there. With none listed, the table itself."""

    def holding(self, name: FieldName) -> FieldName | None:
        """The removed column or field that this one is, or lies in."""
        path = name.folded.path
        starts = (FieldName(name.table, path[:length]) for length in range(1, len(path) + 1))
        return next((self.fields[start] for start in starts if start in self.fields), None)


def find_removals(old: Project, new: Project) -> Removals:
    removals = Removals()
    doubtful = _doubtful_files(old, new)
    later = {instance.id: instance for instance in new.pipeline.instances}
    kept = tables_of(new)
    for table, instance in tables_of(old).items():
        if table in kept:
            continue
        is_hidden = instance.action.file_path in doubtful
        if instance.id in later and instance.entity != table:  # A script created it.
            is_hidden = not _is_read(new, later[instance.id])
        if is_hidden:
            removals.unsure[table] = []
        else:
            removals.tables.add(table)
    for instance in old.pipeline.instances:
        if instance.has_table:
            is_gone = instance.entity in removals.tables
        else:
            is_gone = instance.id not in later and instance.action.file_path not in doubtful
        if is_gone:
            removals.actions.add(instance)
    _find_fields(old, new, removals)
    return removals


def tables_of(project: Project) -> dict[TableName, ActionInstance]:
    """Those that it declares, builds, or creates in a script."""
    return {one.entity: one for one in project.pipeline.instances if one.has_table} | project.builders


def _is_read(project: Project, instance: ActionInstance) -> bool:
    gaps = project.trace(instance).gaps
    return not instance.action.disabled and not any(gap.code in UNREAD_CODE for gap in gaps)


def _doubtful_files(old: Project, new: Project) -> set[str | None]:
    """The old version's files whose actions a compilation error can hide."""
    before, after = ({instance.action.file_path for instance in one.pipeline.instances} for one in (old, new))
    errors = {error for error in new.compilation_errors if not error.unresolved}
    # A new error in a file that gave no action, as an include or a file just moved, can hide any other.
    is_wide = any(error.file not in before | after for error in errors.difference(old.compilation_errors))
    return {error.file for error in errors} | (before - after if is_wide else set())


def _find_fields(old: Project, new: Project, removals: Removals) -> None:
    tables = old.builders.keys() & new.builders.keys()
    for name in _absent_fields(old, new, tables):
        removals.fields.setdefault(name.folded, name)
    behind_a_star: dict[FieldName, FieldName] = {}
    for name in _unseen_columns(old, new, tables):
        if _was_beside_the_star(old, new, name):
            removals.fields[name.folded] = name
        else:
            behind_a_star[name.folded] = name
    _follow_stars(old, new, removals, behind_a_star)
    for key, name in behind_a_star.items():
        if key not in removals.fields and _was_given(old, name):
            removals.unsure[name.table].append(name.path[0])


def _absent_fields(old: Project, new: Project, tables: set[TableName]) -> Iterator[FieldName]:
    """Those that the new version's schemas rule out."""
    read: defaultdict[TableName, list[tuple[str, ...]]] = defaultdict(list)
    for name in (name for lineage in old.lineage.values() for name in lineage.trace.field_reads):
        if len(name.path) > 1:  # Where a struct's type is not known, only its use shows its fields.
            read[name.table].append(name.path)
    for table in tables:
        had, has = old.tables[table].schema, new.given(table)
        if had == has and has.complete:
            continue
        paths = [*leaves_of(had), *sorted(read[table])]
        never_there = absences(had, paths)
        for absence in absences(has, (path for path in paths if path not in never_there)).values():
            yield FieldName(table, absence.path)


def _unseen_columns(old: Project, new: Project, tables: set[TableName]) -> Iterator[FieldName]:
    """Those that a table no longer lists, though its star over an unknown source may still hold them."""
    for table in tables:
        if not (has := new.given(table)).complete:
            listed = {fold(column.name) for column in has.columns}
            had = old.tables[table].schema.columns
            yield from (FieldName(table, (name,)) for name, _ in had if fold(name) not in listed)


def _was_given(old: Project, name: FieldName) -> bool:
    """By its table's own SQL, and not just inferred from those who read it."""
    return any(fold(column.name) == fold(name.path[0]) for column in old.given(name.table).columns)


def _was_beside_the_star(old: Project, new: Project, name: FieldName) -> bool:
    """As `n` in `SELECT *, 1 AS n`. The star cannot hold it, or the table would have had it twice."""
    old_instance, new_instance = old.builders[name.table], new.builders[name.table]
    before, after = old.trace(old_instance), new.trace(new_instance)
    key = fold(name.path[0])
    stood_beside = _was_given(old, name) and not old.given(name.table).complete
    has_no_new_source = _is_read(new, new_instance) and after.reads.keys() <= before.reads.keys()
    return (
        stood_beside
        and has_no_new_source
        # A name that was read from a source, or left out of the star, can be the source's own.
        and not any(key in map(fold, names) for names in before.reads.values())
        and key not in left_out_of_stars(old_instance.action)
    )


def _follow_stars(
    old: Project, new: Project, removals: Removals, behind_a_star: dict[FieldName, FieldName]
) -> None:
    """An unchanged star loses what the table behind it loses."""
    copies: defaultdict[FieldName, list[FieldName]] = defaultdict(list)
    for table in {name.table for name in behind_a_star}:
        if is_unchanged(old.builders[table].action, new.builders[table].action):
            for source, target in _copies(old, table):
                if target in behind_a_star:
                    copies[source].append(target)
    pending = list(removals.fields)
    for source in pending:
        for name in copies.pop(source, ()):
            removals.fields[name] = behind_a_star[name]
            pending.append(name)


def _copies(project: Project, table: TableName) -> Iterator[tuple[FieldName, FieldName]]:
    """The columns that it takes unchanged and under their own names, folded."""
    for edge, kind in project.trace(project.builders[table]).transformations.items():
        source, target = (FieldName(end.table, (fold(end.name),)) for end in edge)
        if source.path == target.path and kind is Transformation.IDENTITY:
            yield source, target
