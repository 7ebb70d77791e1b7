"""The properties that tie catalog objects back to Dataform: their names, and how values are written."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from math import inf
from typing import TypeVar

from dataform_catalog.catalog import merge
from dataform_catalog.catalog.objects import Check, Entity, Field, Flow, Properties
from dataform_catalog.names import RepositoryName

WithProperties = TypeVar("WithProperties", bound=Entity | Field | Flow | Check)
Updates = Mapping[str, str | None]
"""Properties to set. An empty value removes the property."""

PROJECT_ID = "bigQueryProjectId"
LABELS = "bigqueryLabels"
POLICY_TAGS = "bigqueryPolicyTags"
POLICY_TAG_FIELDS = "bigqueryPolicyTagFields"
ACTION_ID = "dataformActionId"
ADDED_WHILE_HELD = "dataformAddedWhileHeld"
ASSERTIONS = "dataformAssertions"
CLUSTER_BY = "dataformClusterBy"
COLUMNS_PENDING, INFERRED = merge.CREATION_MARKS
COLUMNS_USED = "dataformColumnsUsed"
COMPUTED_BY = "dataformComputedBy"
CONDITIONAL = "conditional"
DECLARED_BY = "dataformDeclaredBy"
DECLARED_IN = "dataformDeclaredIn"
DESCRIPTION_HASH = merge.DESCRIPTION_HASH
DISABLED = "dataformDisabled"
ENVIRONMENTS = "dataformEnvironments"
EVIDENCE = "dataformEvidence"
FIELD_PATHS = "dataformFieldPaths"
FIELDS_USED = "dataformFieldsUsed"
FILE_PATH = "dataformFilePath"
FILTERS = "dataformFilters"
FORMER_REPOSITORIES = "dataformFormerRepositories"
FORMULA = "dataformFormula"
FORMULA_SETTING = "dataformFormulaSetting"
GAPS = "dataformLineageGaps"
GAP_INPUTS = "dataformLineageGapInputs"
GAPS_AND_READS = "dataformGapsAndReads"
GAPS_AND_READS_INDEX = "dataformGapsAndReadsIndex"
INDIRECT = "dataformIndirect"
INDIRECT_KIND = "dataformIndirectKind"
INFERRED_POSITION = "dataformInferredPosition"
INFERRED_TYPE = "dataformInferredType"
LAST_RUN_TIME = "dataformLastRunTime"
LINKS = "dataformLinks"
MISSING = "dataformMissing"
MISSING_SINCE = "dataformMissingSince"
NESTED_FIELDS = "dataformNestedFields"
PARTITION_BY = "dataformPartitionBy"
RELATION_TYPE = "dataformRelationType"
REPOSITORY = "dataformRepository"
TRANSFORMATION = "dataformTransformation"
UNIQUE_KEY = "dataformUniqueKey"

MARKS = frozenset({ADDED_WHILE_HELD, COLUMNS_PENDING, DESCRIPTION_HASH, LINKS, NESTED_FIELDS})
"""Notes of one run to the next, which tell a person nothing."""


def with_properties(subject: WithProperties, updates: Updates) -> WithProperties:
    stored = subject.properties
    for name, value in updates.items():
        if stored.get(name) != (value or None):
            kept = {key: old for key, old in stored.items() if key not in updates}
            return replace(subject, properties=kept | {key: new for key, new in updates.items() if new})
    return subject


def join(values: Iterable[object], separator: str = ", ") -> str:
    return separator.join(sorted({str(value) for value in values}))


def split(properties: Properties, name: str, separator: str = ", ") -> set[str]:
    return set(filter(None, properties[name].split(separator))) if name in properties else set()


def repositories(properties: Properties, name: str) -> Iterator[RepositoryName]:
    for resource_name in split(properties, name):
        with suppress(ValueError):  # Stewards can edit properties.
            yield RepositoryName.parse(resource_name)


def has_action_of(properties: Properties, repository: RepositoryName) -> bool:
    return properties.get(ACTION_ID, "").startswith(f"{repository.scope}:")


def field_order(field: Field) -> tuple[float, float, str]:
    """BigQuery's order, then that of the query for inferred columns, then by name."""
    inferred = field.properties.get(INFERRED_POSITION, "")
    position = inf if field.position is None else field.position
    return position, float(inferred) if inferred.isdecimal() else inf, field.key.name


def flag(value: bool) -> str | None:
    return "true" if value else None


def labels(pairs: Iterable[tuple[str, str]]) -> str:
    return ", ".join(f"{key}={value}" for key, value in sorted(pairs))


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
