"""Translates the Dataform API's compilation results."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime

from dataform_catalog.dataform.actions import (
    column_docs,
    operation_scripts,
    query_scripts,
    script,
    table_name,
    yaml_load_mode,
)
from dataform_catalog.dataform.compilation import Compilation, UnknownAction
from dataform_catalog.dataform.compilation_errors import compilation_error
from dataform_catalog.dataform.connection import Message
from dataform_catalog.dataform.snapshot import Action, Kind
from dataform_catalog.names import TableName

_RELATIONS = {1: Kind.TABLE, 2: Kind.VIEW, 3: Kind.INCREMENTAL_TABLE, 4: Kind.MATERIALIZED_VIEW}
_ICEBERG = 1


def translate_result(
    result: Message, actions: Iterable[tuple[Message, str | None]], project: str
) -> Compilation:
    settings = result.code_compilation_config
    return Compilation(
        actions=[_action(action, kind, settings, project) for action, kind in actions],
        default_project=settings.default_database or project,
        errors=[
            compilation_error(
                error.path,
                error.message,
                table_name(error.action_target, project) if error.action_target.name else None,
            )
            for error in result.compilation_errors
        ],
        core_version=result.dataform_core_version or None,
        commit=result.resolved_git_commit_sha or None,
        compiled_at=moment(result, "create_time"),
    )


def moment(message: Message, field: str) -> datetime | None:
    """None for an unset time, which would read as 1970."""
    return getattr(message, field).ToDatetime(UTC) if message.HasField(field) else None


def preparation_target(action: Message, settings: Message, project: str) -> TableName:
    """Undoes the second suffix or prefix that Dataform's core gives a data preparation in SQLX."""
    target, canonical = table_name(action.target, project), table_name(action.canonical_target, project)
    once = TableName(
        "_".join(filter(None, (canonical.project, settings.database_suffix.lower()))),
        "_".join(filter(None, (canonical.dataset, settings.schema_suffix))),
        "_".join(filter(None, (settings.table_prefix, canonical.name))),
    )
    twice = (
        f"{once.project}_{settings.database_suffix.lower()}",
        f"{once.dataset}_{settings.schema_suffix}",
        f"{settings.table_prefix}_{once.name}",
    )
    return TableName(
        *(right if got == wrong else got for got, right, wrong in zip(target, once, twice, strict=True))
    )


def _action(message: Message, kind: str | None, settings: Message, project: str) -> Action | UnknownAction:
    match kind:
        case "relation" if message.relation.relation_type in _RELATIONS:
            return _relation(message, project)
        case "operations":
            body = message.operations
            action = _documented(_runnable(Kind.OPERATIONS, message, body, project), body)
            return replace(action, scripts=operation_scripts(body.queries), has_output=body.has_output)
        case "assertion":
            body = message.assertion
            return replace(
                _documented(_runnable(Kind.ASSERTION, message, body, project), body),
                scripts=query_scripts(script(body.select_query)),
                parent=table_name(body.parent_action, project) if body.parent_action.name else None,
            )
        case "declaration":
            return _documented(_named(Kind.DECLARATION, message, project), message.declaration)
        case "notebook":
            action = _runnable(Kind.NOTEBOOK, message, message.notebook, project)
            return replace(action, contents=message.notebook.contents or None)
        case "data_preparation":
            return _data_preparation(message, settings, project)
        case "unit_test":
            return _named(Kind.UNIT_TEST, message, project)
    return UnknownAction(table_name(message.target, project), message.file_path or None)


def _named(kind: Kind, message: Message, project: str) -> Action:
    canonical = message.canonical_target if message.canonical_target.name else message.target
    target = table_name(message.target, project)
    return Action(kind, target, table_name(canonical, project), message.file_path or None)


def _runnable(kind: Kind, message: Message, body: Message, project: str) -> Action:
    return replace(
        _named(kind, message, project),
        tags=tuple(body.tags),
        disabled=body.disabled,
        dependencies=tuple(table_name(target, project) for target in body.dependency_targets),
    )


def _documented(action: Action, body: Message) -> Action:
    descriptor = body.relation_descriptor
    return replace(
        action,
        description=descriptor.description or None,
        columns=column_docs(descriptor.columns),
        labels=tuple(sorted(descriptor.bigquery_labels.items())),
    )


def _relation(message: Message, project: str) -> Action:
    body = message.relation
    kind, config = _RELATIONS[body.relation_type], body.incremental_table_config
    is_incremental = kind is Kind.INCREMENTAL_TABLE
    incremental = script(
        config.incremental_select_query, config.incremental_pre_operations, config.incremental_post_operations
    )
    return replace(
        _documented(_runnable(kind, message, body, project), body),
        scripts=query_scripts(
            script(body.select_query, body.pre_operations, body.post_operations),
            incremental if is_incremental else None,
        ),
        unique_key=tuple(config.unique_key_parts) if is_incremental else (),
        protected=config.refresh_disabled and is_incremental,
        update_partition_filter=config.update_partition_filter or None if is_incremental else None,
        partition_by=body.partition_expression or None,
        cluster_by=tuple(body.cluster_expressions),
        table_format="ICEBERG" if body.table_format == _ICEBERG else None,
        storage_uri=body.storage_uri or None,
    )


def _data_preparation(message: Message, settings: Message, project: str) -> Action:
    body = message.data_preparation
    mode = body.contents_sql.load.WhichOneof("mode")
    return replace(
        _runnable(Kind.DATA_PREPARATION, message, body, project),
        target=preparation_target(message, settings, project),
        scripts=query_scripts(script(body.contents_sql.query)),
        contents=body.contents_yaml or None,
        load_mode=mode.upper() if mode else yaml_load_mode(body.contents_yaml),
    )
