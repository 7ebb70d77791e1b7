"""The output of `dataform compile --json`: finding it in a file, and checking its shape."""

import json
import re
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from dataform_catalog.errors import InputError

_REMEDY = "Write that file again with the output of `dataform compile --json`."
_OBJECT_ON_A_NEW_LINE = re.compile(r'^\{\s*"', re.MULTILINE)
_MAX_OBJECTS_AFTER_THE_GRAPH = 20
# In protobuf's JSON, null means absent.
_WITHOUT_NULLS = json.JSONDecoder(object_pairs_hook=lambda pairs: {k: v for k, v in pairs if v is not None})
_NULL = re.compile(r'"\s*:\s*null')


class Shape(BaseModel):
    # Any bound on strings makes pydantic refuse half a surrogate pair, which no catalog can store.
    model_config = ConfigDict(alias_generator=to_camel, frozen=True, str_min_length=0)


# Not a model, where `schema` would hide a method.
@dataclass
class Target:
    name: str
    schema: str = ""
    database: str = ""


class Column(Shape):
    path: tuple[str, ...] = ()
    description: str = ""
    bigquery_policy_tags: tuple[str, ...] = ()


class Descriptor(Shape):
    description: str = ""
    columns: tuple[Column, ...] = ()
    bigquery_labels: dict[str, str] = {}


class BigQueryOptions(Shape):
    partition_by: str = ""
    cluster_by: tuple[str, ...] = ()
    labels: dict[str, str] = {}
    table_format: str = ""
    storage_uri: str = ""
    update_partition_filter: str = ""


class Node(Shape):
    target: Target
    canonical_target: Target | None = None
    file_name: str = ""
    action_descriptor: Descriptor = Descriptor()
    dependency_targets: tuple[Target, ...] = ()
    tags: tuple[str, ...] = ()
    disabled: bool = False


class Table(Node):
    type: str = ""
    enum_type: str = ""
    materialized: bool = False
    query: str = ""
    pre_ops: tuple[str, ...] = ()
    post_ops: tuple[str, ...] = ()
    incremental_query: str = ""
    incremental_pre_ops: tuple[str, ...] = ()
    incremental_post_ops: tuple[str, ...] = ()
    unique_key: tuple[str, ...] = ()
    protected: bool = False
    on_schema_change: str = "IGNORE"
    where: str = ""
    bigquery: BigQueryOptions = BigQueryOptions()


class Operation(Node):
    queries: tuple[str, ...] = ()
    jit_code: str = ""
    has_output: bool = False


class Assertion(Node):
    query: str = ""
    parent_action: Target | None = None


class Notebook(Node):
    notebook_contents: str = ""


class DataPreparation(Node):
    targets: tuple[Target, ...] = ()
    data_preparation_yaml: str = ""
    query: str = ""
    load: dict[str, Any] = {}


class UnitTest(Shape):
    name: str = ""
    target: Target | None = None
    """Older cores give a test a name alone."""
    canonical_target: Target | None = None
    file_name: str = ""


class CompilationError(Shape):
    file_name: str = ""
    message: str = ""
    action_target: Target | None = None


class GraphErrors(Shape):
    compilation_errors: tuple[CompilationError, ...] = ()


class ProjectConfig(Shape):
    default_database: str = ""
    warehouse: str = ""
    """Cores 1 and 2 serve others than BigQuery."""


class Graph(Shape):
    tables: tuple[Table, ...] = ()
    operations: tuple[Operation, ...] = ()
    assertions: tuple[Assertion, ...] = ()
    declarations: tuple[Node, ...] = ()
    notebooks: tuple[Notebook, ...] = ()
    data_preparations: tuple[DataPreparation, ...] = ()
    tests: tuple[UnitTest, ...] = ()
    project_config: ProjectConfig = ProjectConfig()
    graph_errors: GraphErrors = GraphErrors()
    dataform_core_version: str = ""
    unknown_actions: tuple[Node, ...] = ()
    """Those of every other array, such as `propertyGraphs`."""


_KEYS = frozenset(map(to_camel, Graph.model_fields))


def parse_graph(content: bytes, source: str) -> Graph:
    try:
        document = _find_graph(content.decode(json.detect_encoding(content)))
    except UnicodeDecodeError:
        raise InputError(f"{source} is not UTF-8 or UTF-16 text. {_REMEDY}") from None
    except json.JSONDecodeError as error:
        raise InputError(
            f"{source} is broken or cut-off JSON (line {error.lineno}: {error.msg}). {_REMEDY}"
        ) from None
    except (RecursionError, ValueError):
        raise InputError(f"{source} is JSON too deep or too odd for a compiled graph. {_REMEDY}") from None
    if document is None:
        problem = "is not a compiled Dataform graph in JSON" if content.strip() else "is empty"
        raise InputError(f"{source} {problem}. {_REMEDY}")
    try:
        return Graph.model_validate({**document, "unknownActions": _unknown_actions(document)})
    except ValidationError as error:
        fault = error.errors()[0]
        where = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in fault["loc"])
        problem = "is missing" if fault["type"] == "missing" else "has the wrong form"
        raise InputError(
            f"{source} is not a compiled Dataform graph: {where[1:]} {problem}. {_REMEDY}"
        ) from None


def _find_graph(text: str) -> dict[str, Any] | None:
    """Project code may log anything ahead of the graph, even JSON, so the search runs from the end."""
    # The CLI prints no nulls, and looking for them in every object is slow.
    decoder = _WITHOUT_NULLS if _NULL.search(text) else json.JSONDecoder()
    try:
        document = decoder.decode(text)
    except json.JSONDecodeError:
        starts = [match.start() for match in _OBJECT_ON_A_NEW_LINE.finditer(text)]
        for start in reversed(starts[-_MAX_OBJECTS_AFTER_THE_GRAPH:]):
            if _is_graph(document := decoder.raw_decode(text, start)[0]):
                return dict(document)
        return None
    return document if _is_graph(document) else None


def _is_graph(document: object) -> bool:
    # What `dataform run --dry-run --json` prints has `actions`, and would pass for an empty project.
    return isinstance(document, dict) and not _KEYS.isdisjoint(document) and "actions" not in document


def _unknown_actions(document: dict[str, Any]) -> list[object]:
    return [
        action
        for key, actions in document.items()
        if key not in _KEYS and isinstance(actions, list)
        for action in actions
        if isinstance(action, dict) and "target" in action
    ]
