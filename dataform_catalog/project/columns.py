"""What a project knows of a table's columns beyond their names and types."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache

from dataform_catalog.bigquery.metadata import PolicyTag
from dataform_catalog.config import FormulaSetting
from dataform_catalog.dataform.snapshot import ColumnDoc
from dataform_catalog.lineage.formula import Formula
from dataform_catalog.lineage.result import Trace
from dataform_catalog.names import TableName, fold
from dataform_catalog.project.model import Project
from dataform_catalog.project.pipeline import ActionInstance
from dataform_catalog.sql.masking import mask
from dataform_catalog.sql.types import Type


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


@lru_cache(maxsize=256)
def type_text(type_: Type | None) -> str | None:
    """A type that is certain, or else a struct's, whose field names are worth keeping."""
    is_worth_it = type_ and (type_.is_certain or (type_.element or type_).fields)
    return str(type_) if is_worth_it else None


def lowered(formula: str | None, setting: FormulaSetting) -> str | None:
    if formula is None or setting == "full":
        return formula
    return mask(formula) if setting == "masked" else None


def formulas(project: Project) -> dict[TableName, dict[str, str]]:
    """By table and folded column, as `capabilities.formulas` allows. The winning environment gives them."""
    setting = project.pipeline.config.capabilities.formulas
    if setting == "none":
        return {}
    lineage = {instance: one for instance, one in project.lineage.items() if instance.moves_data}
    # Jobs hold the values that were spliced in at run time, which no setting may show.
    found = _texts({instance: one.history.trace for instance, one in lineage.items() if one.history}, True)
    of_code = _texts({instance: one.trace for instance, one in lineage.items()}, setting == "masked")
    return found | {table: found.get(table, {}) | texts for table, texts in of_code.items()}


def _texts(traces: dict[ActionInstance, Trace], masked: bool) -> dict[TableName, dict[str, str]]:
    found: dict[TableName, dict[str, list[Formula]]] = {}
    environments: dict[TableName, str] = {}
    for instance, trace in traces.items():
        for column, formula in trace.formulas.items():
            if environments.setdefault(column.table, instance.environment.name) == instance.environment.name:
                found.setdefault(column.table, {}).setdefault(fold(column.name), []).append(formula)
    return {
        table: {name: Formula.any_of(given).text(masked=masked) for name, given in columns.items()}
        for table, columns in found.items()
    }
