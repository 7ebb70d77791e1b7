"""What an assertion tests: its kind, its stable name, its tables and columns, and its rule in words."""

import re
from dataclasses import dataclass
from typing import Literal

from dataform_catalog.dataform.snapshot import Kind
from dataform_catalog.lineage import mask_literals
from dataform_catalog.names import RepositoryName, TableName, fold, shorten
from dataform_catalog.project.model import Project
from dataform_catalog.project.pipeline import ActionInstance
from dataform_catalog.sql.tokens import NUMBER, STRING, Tokens

AssertionKind = Literal["uniqueKey", "rowConditions", "manual"]

# Dataform keeps a built-in assertion's settings nowhere but in the name and SQL that it generates.
_BUILT_IN = re.compile(r"_assertions_(?:(uniqueKey)_\d+|(rowConditions))$")
_BEFORE_KEY = ["SELECT", "*", "FROM", "(", "SELECT"]
_AFTER_KEY = [",", "COUNT", "(", NUMBER, ")", "AS", "INDEX_ROW_COUNT"]
_CONDITION = ["SELECT", STRING, "AS", "FAILING_ROW_CONDITION"]


@dataclass(frozen=True, slots=True)
class Assertion:
    instance: ActionInstance
    kind: AssertionKind
    name: str
    rule: str
    tested: dict[TableName, set[str]]


def kind_of(instance: ActionInstance) -> AssertionKind:
    match = _BUILT_IN.search(instance.action.target.name) if instance.action.parent else None
    return "manual" if match is None else "uniqueKey" if match[1] else "rowConditions"


def row_conditions(instance: ActionInstance) -> list[str]:
    tokens = Tokens([_sql(instance)])
    return [tokens.texts[at + 1] for at in tokens.find(_CONDITION)]


def _unique_key(sql: str) -> str | None:
    """From tokens, so that a check keeps its name while its SQL is invalid."""
    tokens, first = Tokens([sql]), len(_BEFORE_KEY)
    end = next(tokens.find(_AFTER_KEY), None)
    if tokens.keys[:first] != _BEFORE_KEY or end is None:
        return None
    return mask_literals(sql[tokens.starts[first] : tokens.starts[end]]).replace("`", "")


def find_assertions(project: Project) -> list[Assertion]:
    return [
        _assertion(project, instance)
        for instance in project.pipeline.instances
        if instance.action.kind is Kind.ASSERTION
    ]


def suite_code(repository: RepositoryName, environment: str) -> str:
    return shorten(f"{repository.scope}:{environment}")


def checks_of(project: Project) -> dict[str, tuple[str, Assertion]]:
    """Each assertion with the name of its check, by the check's code."""
    checks: dict[str, tuple[str, Assertion]] = {}
    for assertion in find_assertions(project):
        suite = suite_code(project.pipeline.repository, assertion.instance.environment.name)
        name = assertion.name
        if shorten(f"{suite}:{name}") in checks:  # The same name in two projects, or one key twice.
            name = str(assertion.instance.action.canonical_target)
        checks[shorten(f"{suite}:{name}")] = shorten(name), assertion
    return checks


def linkable_columns(project: Project, assertion: Assertion, table: TableName) -> set[str]:
    """Folded. Not every stored field: another repository may add untyped ones after this one has synced."""
    known = project.tables[table].column_names if table in project.tables else set()
    if own := project.pipeline.find(assertion.instance.environment, table):
        known.update(fold(column.path[0]) for column in own.action.columns if column.path)
    return known


def _assertion(project: Project, instance: ActionInstance) -> Assertion:
    action, kind = instance.action, kind_of(instance)
    lineage = project.lineage.get(instance)
    tested = {name: set(columns) for name, columns in lineage.trace.reads.items()} if lineage else {}
    if action.parent and action.parent in project.tables:
        parent = project.spell(action.parent)
        tested = {parent: tested.get(parent, set())}
    elif lineage is None or not tested:
        tested = {project.spell(name): set() for name in project.pipeline.input_tables(instance)}

    name = f"{action.canonical_target.dataset}.{action.canonical_target.name}"
    rule = "The assertion's query returns no rows."
    if kind == "uniqueKey" and action.parent and (columns := _unique_key(_sql(instance))):
        parent_instance = project.pipeline.find(instance.environment, action.parent)
        table = parent_instance.action.canonical_target if parent_instance else action.parent
        # Dataform numbers unique keys, and the numbers shift when one is deleted.
        name = f"{table.dataset}.{table.name}:uniqueKey({columns})"
        rule = f"No two rows have the same {columns}."
    elif kind == "rowConditions" and (conditions := row_conditions(instance)):
        rule = f"Every row meets these conditions: {'; '.join(map(mask_literals, conditions))}."
    return Assertion(instance, kind, name, rule, tested)


def _sql(instance: ActionInstance) -> str:
    return next((script.query or "" for script in instance.action.scripts), "")
