"""What the next run of an incremental table does about a change of its columns.

Dataform inserts or merges the columns that the table has, by name. Before that, `onSchemaChange` compares
the top-level names. Nothing alters a struct, and nothing fills a new column in old rows.
"""

from collections.abc import Iterator

from dataform_catalog.dataform.snapshot import Action
from dataform_catalog.diagnostics import Code, Diagnostic
from dataform_catalog.lineage.result import UNKNOWN, Schema
from dataform_catalog.names import fold
from dataform_catalog.project.absence import absences
from dataform_catalog.project.keys import key_columns
from dataform_catalog.project.model import Project
from dataform_catalog.project.pipeline import ActionInstance
from dataform_catalog.sql import commands
from dataform_catalog.sql.reader import read_script
from dataform_catalog.sql.types import Type

# A compilation from the API hides the setting. It may then be any, and no failure is certain.
_STOPPED_BY_A_DROP = ("IGNORE", "EXTEND", "FAIL")
_REFRESH = "or refresh the table fully."


def mismatches(project: Project, instance: ActionInstance, stored: Schema) -> list[Diagnostic]:
    """`stored` are the columns that the table has before the run."""
    action = instance.action
    trace = project.lineage[instance].incremental or project.trace(instance)
    given = trace.writes.get(action.target, UNKNOWN)
    found = [*_of_names(action, stored, given), *_of_structs(stored, given)]
    if not found:
        # The query is planned against the table before any column is added to it.
        own = sorted(trace.reads.get(action.target, ())) if not _has_post_operations(action) else []
        found = [
            _mismatch(
                name, f"It reads `{name}` from the table, which does not have it yet.", "Refresh it fully."
            )
            for (name,) in absences(stored, ((name,) for name in own))
        ]
    return found if found and not _may_alter_itself(instance) else []


def _of_names(action: Action, stored: Schema, given: Schema) -> Iterator[Diagnostic]:
    setting = action.on_schema_change
    keys = key_columns(action.unique_key, action.partition_by, action.cluster_by)
    roles = {fold(key.path[0]): key.role for key in keys}
    for (name,), absence in absences(given, ((name,) for name, _ in stored.columns)).items():
        if role := roles.get(fold(name)):
            message = f"The incremental query lacks `{name}`, which cannot be dropped: it is in the {role}."
            yield _mismatch(name, message, f"Select it, {_REFRESH}", absence.nearest)
        elif setting in _STOPPED_BY_A_DROP:
            yield _mismatch(
                name,
                f"The table has the column `{name}`, which the incremental query lacks. "
                f"With onSchemaChange {setting}, the run fails.",
                f"Select it, set onSchemaChange to SYNCHRONIZE, {_REFRESH}",
                absence.nearest,
            )
    if setting == "FAIL":
        for (name,) in absences(stored, ((name,) for name, _ in given.columns)):
            yield _mismatch(
                name,
                f"The incremental query adds the column `{name}`. With onSchemaChange FAIL, the run fails.",
                f"Set onSchemaChange to EXTEND, {_REFRESH}",
            )


def _of_structs(stored: Schema, given: Schema) -> Iterator[Diagnostic]:
    types = {fold(name): type_ for name, type_ in given.columns}
    for name, type_ in stored.columns:
        if _differ_in_width(type_, types.get(fold(name))):
            yield _mismatch(
                name,
                f"The incremental query gives `{name}` more or fewer fields than it has in the table, "
                "which no onSchemaChange mends.",
                f"Keep its fields, {_REFRESH}",
            )


def _differ_in_width(one: Type | None, other: Type | None) -> bool:
    """Structs are assigned by position, so other names alone do no harm."""
    if not (one and other and one.complete and other.complete):
        return False
    if one.fields and other.fields:
        pairs = zip(one.fields, other.fields, strict=False)
        return len(one.fields) != len(other.fields) or any(_differ_in_width(a.type, b.type) for a, b in pairs)
    return _differ_in_width(one.element, other.element)


def _mismatch(name: str, message: str, remedy: str, nearest: str | None = None) -> Diagnostic:
    return Diagnostic(Code.INCREMENTAL_MISMATCH, message, remedy, name=name, nearest=nearest)


def _has_post_operations(action: Action) -> bool:
    return bool(action.scripts and action.scripts[-1].after)


def _may_alter_itself(instance: ActionInstance) -> bool:
    """Teams migrate a table in its own operations."""
    for statement in commands.simple_statements(read_script(instance.action.operations)):
        match statement:
            case commands.Execute() | commands.CallProcedure() | commands.Unreadable():
                return True
            case commands.Alter(table) if statement.changes_columns:
                pass
            case commands.Create(table) | commands.Empty(table, True):
                pass
            case _:
                continue
        if instance.table_named(table) == instance.entity:
            return True
    return False
