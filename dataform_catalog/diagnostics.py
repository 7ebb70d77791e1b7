"""What the user is told about a project or a run: a gap, a warning or a finding of `check`."""

from dataclasses import KW_ONLY, dataclass, field
from enum import StrEnum, auto
from typing import NamedTuple

from dataform_catalog.names import TableName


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
    LIVE_COMPILATION_BEHIND = auto()
    MATCH_NOT_USED = auto()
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
    WRITE_UNCONFIRMED = auto()
    VALUE_TOO_LONG = auto()
    CLEANUP_REFUSED = auto()
    POOL_UNLIMITED = auto()
    OPENLINEAGE_NOT_SENT = auto()
    TARGET_COLLISION = auto()
    OWNER_NOT_CONFIGURED = auto()
    JOURNAL_UNAVAILABLE = auto()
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
    # Gaps that only a question to the graph meets
    DEPENDENCY_ONLY = auto()
    TABLES_ONLY = auto()
    OPERATIONS_NOT_CATALOGED = auto()
    READS_NOT_CATALOGED = auto()
    FLOWS_NOT_CATALOGED = auto()
    RUN_HISTORY_UNAVAILABLE = auto()
    # Errors: what is certain to fail in BigQuery
    UNKNOWN_COLUMN = auto()
    AMBIGUOUS_COLUMN = auto()
    DUPLICATE_COLUMN = auto()
    UNNAMED_COLUMN = auto()
    COLUMN_COUNT = auto()
    NOT_GROUPED = auto()
    SYNTAX_ERROR = auto()
    INCREMENTAL_MISMATCH = auto()
    # What runs, but probably not as meant
    MISSING_REF = auto()
    STALE_DOCUMENTATION = auto()
    POLICY_TAG_LOST = auto()


UNREAD_CODE = frozenset(
    {Code.SQL_NOT_ANALYZED, Code.UNRESOLVED_PARAMETER, Code.ROUTINE_NOT_ANALYZED, Code.NOTEBOOK_NOT_ANALYZED}
)
"""Gaps that can hide whole tables."""
UNKNOWN_COLUMNS = frozenset({Code.UNRESOLVED_COLUMN, Code.COLUMNS_UNAVAILABLE})
"""Gaps that can hide only columns."""


class Span(NamedTuple):
    """A stretch of compiled SQL."""

    sql: str
    """The whole text: a query, or one operation."""
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Diagnostic:
    code: Code
    message: str
    """What happened. It is for people: code reads the other attributes."""
    remedy: str = ""
    _: KW_ONLY
    subject: str = ""
    """What a report lists it under, such as an action id, a table or an environment."""
    action: str | None = None
    """The action's id."""
    file: str | None = None
    span: Span | None = field(default=None, repr=False)  # The SQL holds literals, which no log may show.
    target: TableName | None = None
    """The only table whose incoming edges a gap can hide; None when it could be any."""
    table: TableName | None = None
    """The table that it is about, such as the one whose columns are unknown."""
    at: tuple[str, ...] = ()
    """The tables of a graph where a gap lies."""
    setting: str | None = None
    """The key of the config block where it lies, when that is not in the SQL."""
    name: str | None = None
    """The column or field at fault, as the SQL spells it."""
    nearest: str | None = None
    """The valid name that was probably meant."""

    @property
    def text(self) -> str:
        return f"{self.message} {self.remedy}".rstrip()

    def __lt__(self, other: "Diagnostic") -> bool:
        return (self.code, self.subject, self.text) < (other.code, other.subject, other.text)
