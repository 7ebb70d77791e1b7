"""Documentation of columns that do not exist."""

from collections.abc import Iterator

from dataform_catalog.diagnostics import Code, Diagnostic
from dataform_catalog.lineage.result import UNKNOWN
from dataform_catalog.project.absence import Absence, find_absence
from dataform_catalog.project.model import Project
from dataform_catalog.project.pipeline import ActionInstance


def stale_documentation(project: Project) -> Iterator[Diagnostic]:
    for instance in project.pipeline.instances:
        action = instance.action
        if not instance.has_table or action.disabled:
            continue
        # A key written "a.b" stays one element of the path.
        paths = (tuple(".".join(column.path).split(".")) for column in action.columns)
        absences = filter(None, (_absence(project, instance, path) for path in paths))
        for absence in {absence.path: absence for absence in absences}.values():
            yield Diagnostic(
                Code.STALE_DOCUMENTATION,
                f"`{absence.dotted}` is documented, but {action.target} has no such column.",
                absence.suggestion or "Delete it from `columns`.",
                subject=instance.id,
                action=instance.id,
                file=action.file_path,
                setting="columns",
                name=absence.path[-1],
                nearest=absence.nearest,
            )


def _absence(project: Project, instance: ActionInstance, path: tuple[str, ...]) -> Absence | None:
    """BigQuery may be behind the SQL, so a column that either of them has exists."""
    facts = project.tables.get(instance.entity)
    stored = facts.schema if facts else UNKNOWN
    if not instance.moves_data:
        return find_absence(stored, path)
    given = project.trace(instance).writes.get(project.spell(instance.entity), UNKNOWN)
    if stored.complete and not find_absence(stored, path):
        return None
    return find_absence(given, path)
