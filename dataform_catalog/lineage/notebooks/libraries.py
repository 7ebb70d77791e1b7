"""The calls by which Python libraries reach BigQuery: its client, pandas, pandas-gbq and BigFrames."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from dataform_catalog.diagnostics import Code
from dataform_catalog.lineage.notebooks.jobs import Jobs
from dataform_catalog.lineage.notebooks.python_values import (
    CLIENT,
    DATASET,
    JOB_CONFIG,
    Constant,
    Imported,
    State,
    Thing,
    Value,
)
from dataform_catalog.sql.tokens import QUOTED, Tokens

MOVES_DATA = re.compile(r"\w*_gbq\w*|query|query_and_wait|load_table_from_\w+|copy_table|insert_rows\w*")
"""Names of calls that may hide lineage where code cannot be followed."""

_COLAB_SQL_CELL = "google.colab.sql.bigquery.run"
_STARTS_OF_SQL = frozenset(
    {"SELECT", "WITH", "FROM", "INSERT", "MERGE", "UPDATE", "DELETE", "CREATE", "TRUNCATE"}
    | {"DECLARE", "BEGIN", "CALL", "EXPORT"}
)
_NAMED_AS_A_CLIENT = re.compile("client|bq|bigquery", re.IGNORECASE)
# The parameters that take the rows and the table, each with its position.
_LOADS = {
    "load_table_from_dataframe": ((0, "dataframe"), (1, "destination")),
    "load_table_from_json": ((0, "json_rows"), (1, "destination")),
    "load_table_from_file": ((0, "file_obj"), (1, "destination")),
    "load_table_from_uri": ((0, "source_uris"), (1, "destination")),
    "insert_rows": ((1, "rows"), (0, "table")),
    "insert_rows_json": ((1, "json_rows"), (0, "table")),
    "insert_rows_from_dataframe": ((1, "dataframe"), (0, "table")),
}


@dataclass(frozen=True)
class Call:
    name: str
    """The function or method, without what precedes its last dot."""
    owner: Value
    owner_name: str
    arguments: Mapping[Constant, Value]
    """The positional ones by index."""
    has_unseen_arguments: bool
    """It unpacks something unknown with `*` or `**`."""

    def get(self, *spellings: Constant) -> Value:
        given = (self.arguments[spelling] for spelling in spellings if spelling in self.arguments)
        return next(given, Thing() if self.has_unseen_arguments else None)

    @property
    def path(self) -> str:
        return f"{self.owner.path}.{self.name}" if isinstance(self.owner, Imported) else self.name


class Libraries:
    def __init__(self, state: State, jobs: Jobs) -> None:
        self._state = state
        self._jobs = jobs

    def call(self, call: Call) -> Value:
        """None when the call has nothing to do with BigQuery."""
        return self._construct(call) or self._data_frame(call) or self._client(call)

    def setting(self, *paths: str) -> Value:
        """What the notebook assigned to a library's global setting."""
        return next(filter(None, (self._state.values.get(Imported(path)) for path in paths)), None)

    def _construct(self, call: Call) -> Value:
        match call.path.split(".")[-2:]:
            case [*_, "QueryJobConfig"]:
                names = ("destination", "dry_run", "use_legacy_sql")
                return Thing(kind=JOB_CONFIG, parts={name: call.get(name) for name in names})
            case ["bigquery", "Client"]:
                project = call.get(0, "project") or self._jobs.default_project
                config = call.get("default_query_job_config")
                return Thing(kind=CLIENT, parts={"project": project, "config": config})
            case ["Client", "from_service_account_json" | "from_service_account_info"] if (
                "bigquery" in call.path
            ):
                return Thing(kind=CLIENT, parts={"project": call.get("project") or Thing()})
            case ["bigquery", "Table"] | ["TableReference" | "Table", "from_string"]:
                return call.get(0, "table_ref", "table_id")
            case ["bigquery", "Dataset"] | ["DatasetReference" | "Dataset", "from_string"]:
                return _named_dataset(
                    call.get(0, "dataset_ref", "dataset_id"), call.get(1, "default_project")
                )
            case ["bigquery", "DatasetReference"]:
                return _dataset(call.get(0, "project"), call.get(1, "dataset_id"))
            case ["bigquery", "TableReference"]:
                return self._table_in(call.get(0, "dataset_ref"), call.get(1, "table_id"))
            case [*_, "table"] if self._state.parts(call.owner, DATASET):
                return self._table_in(call.owner, call.get(0, "table_id"))
        return None

    def _table_in(self, dataset: Value, table: Value) -> Value:
        match self._state.parts(dataset, DATASET), table:
            case {"project": str() | None as project, "id": str(dataset_id)}, str():
                return ".".join(filter(None, (project, dataset_id, table)))
        return Thing()

    def _data_frame(self, call: Call) -> Value:
        if call.path == _COLAB_SQL_CELL:
            return self._jobs.query(call.get(0), None)
        if call.name not in ("read_gbq", "read_gbq_table", "read_gbq_query", "to_gbq"):
            return None
        is_function = call.path.startswith(("pandas_gbq.", "pandas.io."))
        project = self.setting(
            "bigframes.pandas.options.bigquery.project", "bigframes.options.bigquery.project"
        )
        if not call.path.startswith("bigframes."):
            position = 2 if call.name == "to_gbq" and is_function else 1
            project = (
                call.get(position, "project_id") or self.setting("pandas_gbq.context.project") or project
            )
        if call.name == "to_gbq":
            frame = call.get(0, "dataframe") if is_function else call.owner
            # BigFrames writes to a temporary table when it is given none.
            if (table := call.get(int(is_function), "destination_table")) is not None:
                self._jobs.write(self._state.sources(frame), table, project)
                return table
            return self._state.derived(frame)
        given = call.get(0, "query_or_table", "query", "table_id")
        if call.name == "read_gbq_table":
            return self._jobs.read(given, project)
        return self._jobs.query_or_read(given, project)

    def _client(self, call: Call) -> Value:
        client = self._state.parts(call.owner, CLIENT)
        project = (client or {}).get("project")
        if call.name in ("query", "query_and_wait"):
            return self._query(call, client) if client or self._is_sql_for_bigquery(call) else None
        if call.name in _LOADS and (client or call.name.startswith("load_") or _may_be_a_client(call)):
            rows, table = (call.get(*parameter) for parameter in _LOADS[call.name])
            self._jobs.write(self._state.sources(rows), table, project)
            return Thing()
        match call.name if client else None:
            case "dataset":
                return _dataset(call.get(1, "project") or project, call.get(0, "dataset_id"))
            case "get_dataset" | "create_dataset":
                return _named_dataset(call.get(0, "dataset_ref", "dataset"), project)
            case "get_table" | "create_table":
                return call.get(0, "table")
            case "list_rows":
                return self._jobs.read(call.get(0, "table"), project)
            case "copy_table":
                given = call.get(0, "sources")
                copied = [self._jobs.read(name, project) for name in self._state.items(given) or [given]]
                self._jobs.write(self._state.sources(*copied), call.get(1, "destination"), project)
                return Thing()
        return None

    def _is_sql_for_bigquery(self, call: Call) -> bool:
        """For an object of unknown origin: pandas and other databases have a `query` method too."""
        sql = call.get(0, "query")
        if call.name == "query_and_wait":
            return True
        if not isinstance(sql, str):
            return _may_be_a_client(call) and not self._state.sources(call.owner)
        tokens = Tokens([sql])
        if next(key for key in tokens.keys if key != "(") not in _STARTS_OF_SQL:
            return False
        if any(
            key == QUOTED and text.count(".") > 1 for key, text in zip(tokens.keys, tokens.texts, strict=True)
        ):
            return True  # Only BigQuery quotes a table's whole name so.
        self._jobs.gap(
            Code.NOTEBOOK_NOT_ANALYZED,
            "SQL is given to an object that may not be a BigQuery client. "
            "To have it traced, create the client in the notebook with bigquery.Client().",
        )
        return False

    def _query(self, call: Call, client: Mapping[Constant, Value] | None) -> Thing:
        client = client or {}
        configs = [
            config for config in (call.get(1, "job_config"), client.get("config")) if config is not None
        ]
        unknown: Mapping[Constant, Value] = {"destination": Thing()}
        settings = [self._state.parts(config, JOB_CONFIG) or unknown for config in configs]

        def setting(name: str) -> Value:
            return next((found[name] for found in settings if found.get(name) is not None), None)

        if setting("dry_run") is True:
            return Thing()
        if setting("use_legacy_sql") is True:
            self._jobs.gap(Code.SQL_NOT_ANALYZED, "Legacy SQL is not traced. Rewrite it in GoogleSQL.")
            return Thing()
        project = call.arguments.get("project") or client.get("project")
        return self._jobs.query(call.get(0, "query"), project, setting("destination"))


def _dataset(project: Value, dataset_id: Value) -> Thing:
    return Thing(kind=DATASET, parts={"project": project, "id": dataset_id})


def _named_dataset(given: Value, default_project: Value) -> Value:
    if not isinstance(given, str):
        return given
    project, _, dataset_id = given.rpartition(".")
    return _dataset(project or default_project, dataset_id)


def _may_be_a_client(call: Call) -> bool:
    return bool(_NAMED_AS_A_CLIENT.search(call.owner_name))
