"""What Dataform documents of columns, and which of those columns do not exist."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from dataform_catalog.bigquery.metadata import PolicyTag
from dataform_catalog.dataform.snapshot import ColumnDoc
from dataform_catalog.diagnostics import Code, Diagnostic
from dataform_catalog.lineage.result import UNKNOWN, Schema
from dataform_catalog.lineage.shapes import Path
from dataform_catalog.names import fold
from dataform_catalog.project.absence import Absence, absences
from dataform_catalog.project.model import Project
from dataform_catalog.project.pipeline import ActionInstance


@dataclass(slots=True)
class Documentation:
    """What Dataform documents of one top-level column."""

    name: str
    description: str | None = None
    nested: dict[str, str] = field(default_factory=dict)
    """Descriptions, by dotted name."""
    policy_tags: set[PolicyTag] = field(default_factory=set)


def documentation(columns: Iterable[ColumnDoc]) -> dict[str, Documentation]:
    """By folded name."""
    grouped: dict[str, Documentation] = {}
    for column in columns:
        # Dataform keeps a key written "customer.email" as one element of the path.
        dotted = ".".join(part.strip("`") for part in column.path)
        top, *below = dotted.split(".")
        if not top:
            continue
        docs = grouped.setdefault(fold(top), Documentation(top))
        docs.policy_tags.update(PolicyTag(tuple(below), tag) for tag in column.policy_tags)
        if not below:
            docs.description = column.description or docs.description
        elif column.description and column.description.strip():
            docs.nested[dotted] = column.description
    return grouped


def stale_documentation(project: Project) -> Iterator[Diagnostic]:
    for instance in project.pipeline.instances:
        action = instance.action
        if not (instance.has_table and action.columns) or action.disabled:
            continue
        lacking = _lacking(project, instance, [column.field_path for column in action.columns])
        for absence in {absence.path: absence for absence in lacking}.values():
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


def _lacking(project: Project, instance: ActionInstance, paths: list[Path]) -> Iterable[Absence]:
    """BigQuery may be behind the SQL, so a column that either of them has exists."""
    facts = project.tables.get(instance.entity)
    stored = facts.schema if facts else UNKNOWN
    given = project.trace(instance).writes.get(project.spell(instance.entity), UNKNOWN)
    if not stored.complete:
        return absences(given, paths).values()
    if not (lacking := absences(stored, paths)):
        return ()
    return absences(Schema(given.columns), lacking).values() if given.columns else lacking.values()
