"""The formulas of a project's columns, as far as `capabilities.formulas` lets them be shown."""

from dataform_catalog.config import FormulaSetting
from dataform_catalog.lineage.formula import Formula
from dataform_catalog.lineage.result import Trace
from dataform_catalog.names import TableName, fold
from dataform_catalog.project.model import Project
from dataform_catalog.project.pipeline import ActionInstance
from dataform_catalog.sql.masking import mask


def lowered(formula: str | None, setting: FormulaSetting) -> str | None:
    """A stored formula, showing no more than the setting allows."""
    if formula is None or setting == "full":
        return formula
    return mask(formula) if setting == "masked" else None


def formulas(project: Project) -> dict[TableName, dict[str, str]]:
    """By table and folded column. The winning environment gives them."""
    setting = project.pipeline.config.capabilities.formulas
    if setting == "none":
        return {}
    lineage = {instance: one for instance, one in project.lineage.items() if instance.moves_data}
    # Jobs hold the values that were spliced in at run time, which no setting may show.
    of_runs = _texts(
        {instance: one.history.trace for instance, one in lineage.items() if one.history}, masked=True
    )
    of_code = _texts({instance: one.trace for instance, one in lineage.items()}, masked=setting == "masked")
    return of_runs | {table: of_runs.get(table, {}) | texts for table, texts in of_code.items()}


def _texts(traces: dict[ActionInstance, Trace], *, masked: bool) -> dict[TableName, dict[str, str]]:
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
