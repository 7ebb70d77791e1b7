"""What a run tells its user: warnings, counts and changes."""

from dataclasses import dataclass
from enum import StrEnum, auto


class Code(StrEnum):
    """Warning codes. `docs/warnings.md` explains each."""

    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[str]) -> str:
        return name

    # Dataform
    LISTING_INCOMPLETE = auto()
    NO_REPOSITORY = auto()
    NO_ENVIRONMENT = auto()
    AMBIGUOUS_ENVIRONMENT = auto()
    COMPILATION_UNAVAILABLE = auto()
    COMPILATION_ERRORS = auto()
    RELEASE_FAILING = auto()
    ACTION_NOT_SUPPORTED = auto()
    RUN_METADATA_UNAVAILABLE = auto()
    # BigQuery
    METADATA_UNAVAILABLE = auto()
    WILDCARD_SCHEMA_UNAVAILABLE = auto()
    # The catalog
    AMBIGUOUS_PROJECT_SYSTEM = auto()
    SYSTEM_PROJECT_MISMATCH = auto()
    DESCRIPTION_KEPT = auto()
    WRITE_REFUSED = auto()
    CLEANUP_REFUSED = auto()
    POOL_UNLIMITED = auto()
    # Gaps in lineage
    SQL_NOT_ANALYZED = auto()
    UNRESOLVED_PARAMETER = auto()
    UNRESOLVED_COLUMN = auto()
    ROUTINE_NOT_ANALYZED = auto()
    NOTEBOOK_NOT_ANALYZED = auto()
    DATA_EXPORTED = auto()
    TABLE_NOT_FOUND = auto()
    COLUMNS_UNAVAILABLE = auto()
    ACTION_DISABLED = auto()


@dataclass(frozen=True, order=True)
class RunWarning:
    code: Code
    subject: str
    message: str
    """What happened, and what to do about it."""
