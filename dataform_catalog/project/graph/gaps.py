"""Gaps as a graph has them. A catalog keeps a gap's code and table, and these are their words."""

from dataclasses import replace

from dataform_catalog.config import Capabilities
from dataform_catalog.diagnostics import Code, Diagnostic
from dataform_catalog.names import TableName
from dataform_catalog.project.graph.table_names import repository_id

MEANINGS: dict[Code, tuple[str, str]] = {
    Code.SQL_NOT_ANALYZED: (
        "Some of its SQL was not analyzed, so it may read and write more.",
        "Run `dataform-catalog check` on the project to see the statement.",
    ),
    Code.UNRESOLVED_PARAMETER: (
        "It builds SQL or a name as it runs, so it may read and write more.",
        "Build it from constants, or switch on capabilities.runtimeLineage.",
    ),
    Code.ROUTINE_NOT_ANALYZED: (
        "It calls a routine that was not traced, which may read and write more.",
        "Switch on capabilities.routineLineage, which traces those written in SQL.",
    ),
    Code.NOTEBOOK_NOT_ANALYZED: (
        "Some of the notebook was not analyzed, so it may read and write more.",
        "The report of a sync names the cell.",
    ),
    Code.UNRESOLVED_COLUMN: (
        "It names a column that could not be traced to a table, or that BigQuery does not have yet.",
        "Qualify the column with its table, or let the sync read the tables in BigQuery.",
    ),
    Code.COLUMNS_UNAVAILABLE: (
        "A table's columns are not known, so it may carry more than is shown.",
        "Let the sync read the table in BigQuery, or name its columns in place of a star.",
    ),
    Code.DATA_EXPORTED: (
        "It exports data out of BigQuery, where lineage ends.",
        "Record the destination in the catalog if it matters.",
    ),
    Code.TABLE_NOT_FOUND: (
        "It names a table that BigQuery does not have.",
        "Check the name, or run what creates it.",
    ),
    Code.ACTION_DISABLED: ("It is disabled, so its lineage is not published.", "Enable it."),
    Code.COMPILATION_ERRORS: (
        "Some of its files do not compile, so they may read and write more than is shown.",
        "Mend the files that `dataform-catalog check` names, and sync.",
    ),
    Code.DEPENDENCY_ONLY: (
        "Only a Dataform dependency joins these, so what is read is not known.",
        "Mend the gap that keeps its code from being read.",
    ),
    Code.TABLES_ONLY: (
        "Only a table flow joins these, so a column cannot be followed through it.",
        "Ask about the whole table.",
    ),
    Code.OPERATIONS_NOT_CATALOGED: (
        "Operations are not cataloged, so one may read or write more than is shown.",
        "Switch on capabilities.processLayer, and sync.",
    ),
    Code.READS_NOT_CATALOGED: (
        "The catalog does not hold all that it reads, as after a sync by an earlier release.",
        "Sync it.",
    ),
    Code.FLOWS_NOT_CATALOGED: (
        "The catalog lacks some of the flows or checks that its last sync found.",
        "Sync it, and read the report if that fails.",
    ),
    Code.NO_ENVIRONMENT: (
        "It has no environment, or one that was never read, so not all its actions are known.",
        "The report of a sync says why.",
    ),
    Code.ACTION_NOT_SUPPORTED: (
        "Some of its actions were left out, and they may read and write any table.",
        "The report of a sync names them.",
    ),
}
_OTHER = ("Its lineage is incomplete.", "The report of a sync says why.")


def gap(code: Code, table: TableName | None = None) -> Diagnostic:
    return Diagnostic(code, *MEANINGS.get(code, _OTHER), table=table)


def repository_gap(code: Code, scope: str) -> Diagnostic:
    return replace(gap(code), subject=repository_id(scope))


def capability_gaps(capabilities: Capabilities) -> list[Diagnostic]:
    if capabilities.lineage:
        return []
    message = "Lineage is switched off, so any action may read and write more than is shown."
    remedy = "Switch on capabilities.lineage, and sync."
    return [Diagnostic(Code.SQL_NOT_ANALYZED, message, remedy, subject="every action")]
