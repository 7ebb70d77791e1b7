"""What an assertion tests: its kind, its stable name, its tables and columns, and its rule in words."""

import re
from dataclasses import dataclass
from typing import Literal

from dataform_catalog.dataform.snapshot import Kind
from dataform_catalog.lineage import mask_literals
from dataform_catalog.names import TableName
from dataform_catalog.project.model import Analysis
from dataform_catalog.project.pipeline import Step

AssertionKind = Literal["uniqueKey", "rowConditions", "manual"]

# Dataform keeps a built-in assertion's settings nowhere but in the name and SQL that it generates.
_BUILT_IN = re.compile(r"_assertions_(?:(uniqueKey)_\d+|(rowConditions))$")
_KEY = re.compile(r"SELECT\s+\*\s+FROM\s*\(\s*SELECT\s(.*?),\s*COUNT\(1\) AS index_row_count", re.DOTALL)
_CONDITION = re.compile(r"SELECT\s+'((?:[^'\\]|\\.)*+)'\s+AS failing_row_condition", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Assertion:
    step: Step
    kind: AssertionKind
    name: str
    rule: str
    tested: dict[TableName, set[str]]


def kind_of(step: Step) -> AssertionKind:
    match = _BUILT_IN.search(step.action.target.name) if step.action.parent else None
    return "manual" if match is None else "uniqueKey" if match[1] else "rowConditions"


def row_conditions(step: Step) -> list[str]:
    return [re.sub(r"\\(.)", r"\1", literal, flags=re.DOTALL) for literal in _CONDITION.findall(_sql(step))]


def find_assertions(analysis: Analysis) -> list[Assertion]:
    return [
        _assertion(analysis, step) for step in analysis.pipeline.steps if step.action.kind is Kind.ASSERTION
    ]


def _assertion(analysis: Analysis, step: Step) -> Assertion:
    action, kind = step.action, kind_of(step)
    lineage = analysis.lineage.get(step)
    tested = {name: set(columns) for name, columns in lineage.trace.reads.items()} if lineage else {}
    if action.parent and action.parent in analysis.tables:
        parent = analysis.spell(action.parent)
        tested = {parent: tested.get(parent, set())}
    elif lineage is None or not tested:
        tested = {analysis.spell(name): set() for name in analysis.pipeline.input_tables(step)}

    name = f"{action.canonical_target.dataset}.{action.canonical_target.name}"
    rule = "The assertion's query returns no rows."
    if kind == "uniqueKey" and action.parent and (key := _KEY.match(_sql(step).lstrip())):
        columns = mask_literals(key[1]).replace("`", "")
        parent_step = analysis.pipeline.find(step.environment, action.parent)
        table = parent_step.action.canonical_target if parent_step else action.parent
        # Dataform numbers unique keys, and the numbers shift when one is deleted.
        name = f"{table.dataset}.{table.name}:uniqueKey({columns})"
        rule = f"No two rows have the same {columns}."
    elif kind == "rowConditions" and (conditions := row_conditions(step)):
        rule = f"Every row meets these conditions: {'; '.join(map(mask_literals, conditions))}."
    return Assertion(step, kind, name, rule, tested)


def _sql(step: Step) -> str:
    return next((script.query or "" for script in step.action.scripts), "")
