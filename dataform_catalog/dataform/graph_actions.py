"""Translates the Dataform CLI's compiled graph."""

from dataclasses import replace

from dataform_catalog.dataform import graph_file as cli
from dataform_catalog.dataform.actions import (
    column_docs,
    load_mode,
    operation_scripts,
    query_scripts,
    script,
    table_name,
    yaml_load_mode,
)
from dataform_catalog.dataform.compilation import Compilation, UnknownAction
from dataform_catalog.dataform.compilation_errors import compilation_error
from dataform_catalog.dataform.snapshot import Action, CompilationError, Kind, Script

_RELATIONS = {"TABLE": Kind.TABLE, "VIEW": Kind.VIEW, "INCREMENTAL": Kind.INCREMENTAL_TABLE}
_INLINE = "inline"
"""A query that cores 1 and 2 paste into those that refer to it. It is no table."""


def translate_graph(graph: cli.Graph, project: str) -> Compilation:
    return Compilation(
        actions=[
            *(_relation(node, project) for node in graph.tables if node.type != _INLINE),
            *(_operation(node, project) for node in graph.operations),
            *(_assertion(node, project) for node in graph.assertions),
            *(_declaration(node, project) for node in graph.declarations),
            *(_notebook(node, project) for node in graph.notebooks),
            *(_data_preparation(node, project) for node in graph.data_preparations),
            *(_unit_test(node, project) for node in graph.tests),
            *(_unknown(node, project) for node in graph.unknown_actions),
        ],
        default_project=graph.project_config.default_database or project,
        errors=[_error(error, project) for error in graph.graph_errors.compilation_errors],
        core_version=graph.dataform_core_version or None,
    )


def _error(error: cli.CompilationError, project: str) -> CompilationError:
    target = table_name(error.action_target, project) if error.action_target else None
    return compilation_error(error.file_name, error.message, target)


def _runnable(kind: Kind, node: cli.Node, project: str) -> Action:
    return Action(
        kind=kind,
        target=table_name(node.target, project),
        canonical_target=table_name(node.canonical_target or node.target, project),
        file_path=node.file_name or None,
        tags=node.tags,
        disabled=node.disabled,
        dependencies=tuple(table_name(target, project) for target in node.dependency_targets),
    )


def _documented(kind: Kind, node: cli.Node, project: str) -> Action:
    return replace(
        _runnable(kind, node, project),
        description=node.action_descriptor.description or None,
        columns=column_docs(node.action_descriptor.columns),
        labels=tuple(sorted(node.action_descriptor.bigquery_labels.items())),
    )


def _relation(node: cli.Table, project: str) -> Action | UnknownAction:
    kind = _RELATIONS.get(node.enum_type) or _RELATIONS.get(node.type.upper())
    if kind is None:
        return _unknown(node, project)
    if kind is Kind.VIEW and node.materialized:
        kind = Kind.MATERIALIZED_VIEW
    is_incremental = kind is Kind.INCREMENTAL_TABLE
    incremental = script(_incremental_query(node), node.incremental_pre_ops, node.incremental_post_ops)
    options = node.bigquery
    return replace(
        _documented(kind, node, project),
        labels=tuple(sorted((options.labels | node.action_descriptor.bigquery_labels).items())),
        scripts=query_scripts(
            script(node.query, node.pre_ops, node.post_ops), incremental if is_incremental else None
        ),
        unique_key=node.unique_key if is_incremental else (),
        protected=node.protected and is_incremental,
        on_schema_change=node.on_schema_change if is_incremental else None,
        update_partition_filter=options.update_partition_filter or None if is_incremental else None,
        partition_by=options.partition_by or None,
        cluster_by=options.cluster_by,
        table_format="ICEBERG" if options.table_format == "ICEBERG" else None,
        storage_uri=options.storage_uri or None,
    )


def _incremental_query(node: cli.Table) -> str:
    """`where` is no part of the compiled query: the CLI puts it around the query in just this way."""
    query = node.incremental_query or node.query
    if node.where.strip():
        return f"select * from ({query}\n) as subquery where {node.where}"
    return node.incremental_query


def _operation(node: cli.Operation, project: str) -> Action:
    action = _documented(Kind.OPERATIONS, node, project)
    # Unlike the API, a graph tells an empty list of queries from one that is compiled at run time.
    scripts = operation_scripts(node.queries) if node.queries or node.jit_code else (Script(),)
    return replace(action, scripts=scripts, has_output=node.has_output)


def _assertion(node: cli.Assertion, project: str) -> Action:
    return replace(
        _documented(Kind.ASSERTION, node, project),
        scripts=query_scripts(script(node.query)),
        parent=table_name(node.parent_action, project) if node.parent_action else None,
    )


def _declaration(node: cli.Node, project: str) -> Action:
    # The API gives a declaration its documentation alone.
    return replace(_documented(Kind.DECLARATION, node, project), tags=(), disabled=False, dependencies=())


def _notebook(node: cli.Notebook, project: str) -> Action:
    return replace(_runnable(Kind.NOTEBOOK, node, project), contents=node.notebook_contents or None)


def _data_preparation(node: cli.DataPreparation, project: str) -> Action:
    contents = node.data_preparation_yaml
    return replace(
        _runnable(Kind.DATA_PREPARATION, node, project),
        # In SQLX, `target` gets a suffix or prefix twice.
        target=table_name(node.targets[0] if node.targets else node.target, project),
        scripts=query_scripts(script(node.query)),
        contents=contents or None,
        load_mode=yaml_load_mode(contents) if contents else load_mode(node.load),
    )


def _unit_test(node: cli.UnitTest, project: str) -> Action:
    target = node.target or cli.Target(node.name)
    canonical_target = table_name(node.canonical_target or target, project)
    return Action(Kind.UNIT_TEST, table_name(target, project), canonical_target, node.file_name or None)


def _unknown(node: cli.Node, project: str) -> UnknownAction:
    return UnknownAction(table_name(node.target, project), node.file_name or None)
