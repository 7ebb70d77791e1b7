"""What the new version certainly lacks. What merely became unknown is not removed."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from dataform_catalog.diagnostics import UNREAD_CODE
from dataform_catalog.insight.diff.missing_refs import is_missing_ref
from dataform_catalog.insight.diff.versions import Version, code_of, folded
from dataform_catalog.lineage.result import Transformation
from dataform_catalog.names import ColumnName, TableName, fold
from dataform_catalog.project.pipeline import ActionInstance

_STAR_MODIFIER = re.compile(r"\*\s*(EXCEPT|REPLACE)\b", re.IGNORECASE)


@dataclass
class Removals:
    tables: set[TableName] = field(default_factory=set)
    actions: set[ActionInstance] = field(default_factory=set)
    """Those with no table, which others can still `ref()` or depend on."""
    columns: dict[ColumnName, ColumnName] = field(default_factory=dict)
    """Of tables that stay: each folded name, with its old spelling."""
    unsure: defaultdict[TableName, list[str]] = field(default_factory=lambda: defaultdict(list))
    """Columns that are no longer seen but may still be there. With none listed, the table itself."""


def find_removals(old: Version, new: Version) -> Removals:
    removals = Removals()
    doubtful = _doubtful_files(old, new)
    removals.actions = {
        instance
        for instance in old.instances.values()
        if not instance.has_table
        and instance.id not in new.instances
        and instance.action.file_path not in doubtful
    }
    tables = new.tables
    for table, instance in old.tables.items():
        if table in tables:
            continue
        is_hidden = instance.action.file_path in doubtful
        if (later := new.instances.get(instance.id)) and instance.entity != table:  # A script created it.
            trace = new.trace(later)
            is_hidden = later.action.disabled or any(gap.code in UNREAD_CODE for gap in trace.gaps)
        if is_hidden:
            removals.unsure[table] = []
        else:
            removals.tables.add(table)
    _find_columns(old, new, removals)
    return removals


def _doubtful_files(old: Version, new: Version) -> set[str | None]:
    """The old version's files whose actions a compilation error can hide."""
    before, after = ({instance.action.file_path for instance in one.pipeline.instances} for one in (old, new))
    errors = {error for error in new.errors if not is_missing_ref(error[1])}
    # A new error in a file that gave no action, as an include or a file just moved, can hide any other.
    is_wide = any(file not in before | after for file, _ in errors - set(old.errors))
    return {file for file, _ in errors} | (before - after if is_wide else set())


def _find_columns(old: Version, new: Version, removals: Removals) -> None:
    behind_a_star: dict[ColumnName, ColumnName] = {}
    for table in old.builders.keys() & new.builders.keys():
        was_given, still_given = old.columns(table), new.columns(table)
        for spelled in (ColumnName(table, one.name) for one in old.schema(table).columns):
            if (name := fold(spelled.name)) in still_given:
                continue
            if new.schema(table).complete or _is_left_out(old, new, folded(spelled), name in was_given):
                removals.columns[folded(spelled)] = spelled
            else:
                behind_a_star[folded(spelled)] = spelled
    _follow_stars(old, new, removals, behind_a_star)
    given = {table: old.columns(table) for table in {column.table for column in behind_a_star}}
    for column, spelled in behind_a_star.items():
        if column not in removals.columns and column.name in given[column.table]:
            removals.unsure[column.table].append(spelled.name)


def _is_left_out(old: Version, new: Version, column: ColumnName, was_given: bool) -> bool:
    """Whether a table with a star over unknown columns lacks this one all the same."""
    old_instance, new_instance = old.builders[column.table], new.builders[column.table]
    before, after = old.trace(old_instance), new.trace(new_instance)
    if new_instance.action.disabled or any(gap.code in UNREAD_CODE for gap in after.gaps):
        return False
    if column not in new.column_sources and any(
        fold(one.column.name) == column.name for one in after.unresolved
    ):
        return True  # As after `* EXCEPT (column)`.
    # It was computed beside the star. Had the star held it too, the table would have had it twice.
    return (
        was_given
        and not old.schema(column.table).complete
        and after.reads.keys() <= before.reads.keys()
        and not any(fold(name) == column.name for names in before.reads.values() for name in names)
        and not any(map(_STAR_MODIFIER.search, code_of(old_instance)))
    )


def _follow_stars(
    old: Version, new: Version, removals: Removals, behind_a_star: dict[ColumnName, ColumnName]
) -> None:
    """An unchanged star loses what the table behind it loses."""
    copies: defaultdict[ColumnName, list[ColumnName]] = defaultdict(list)
    for column in behind_a_star:
        if code_of(old.builders[column.table]) == code_of(new.builders[column.table]):
            for source, kind in old.column_sources.get(column, {}).items():
                if source.name == column.name and kind is Transformation.IDENTITY:
                    copies[source].append(column)
    pending = list(removals.columns)
    for source in pending:
        for column in copies.pop(source, ()):
            removals.columns[column] = behind_a_star[column]
            pending.append(column)
