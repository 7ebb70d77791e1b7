"""Translates a REST routine resource. BigQuery keeps a routine in parts, and the tracer reads it whole."""

from dataform_catalog.bigquery.metadata import RoutineMetadata
from dataform_catalog.bigquery.resources import Part, identifier
from dataform_catalog.names import TableName

_KEYWORDS = {
    "PROCEDURE": "PROCEDURE",
    "TABLE_VALUED_FUNCTION": "TABLE FUNCTION",
    "AGGREGATE_FUNCTION": "AGGREGATE FUNCTION",
}


class _Type(Part):
    type_kind: str = ""
    array_element_type: "_Type | None" = None
    range_element_type: "_Type | None" = None
    struct_type: "_Struct | None" = None

    def __str__(self) -> str:
        inner = self.array_element_type or self.range_element_type
        if self.struct_type:
            return f"STRUCT<{_listed(self.struct_type.fields)}>"
        return f"{self.type_kind}<{inner}>" if inner else self.type_kind or "ANY TYPE"


class _Field(Part):
    name: str = ""
    type: _Type = _Type.model_construct()


class _Struct(Part):
    fields: tuple[_Field, ...] = ()


class _Table(Part):
    columns: tuple[_Field, ...] = ()

    def __str__(self) -> str:
        return f"TABLE<{_listed(self.columns)}>"


class _Argument(Part):
    name: str = ""
    argument_kind: str = ""
    mode: str = ""
    data_type: _Type | None = None
    table_type: _Table | None = None
    is_aggregate: bool | None = None

    def __str__(self) -> str:
        unknown = "ANY TABLE" if self.argument_kind.endswith("TABLE") else "ANY TYPE"
        words = (
            self.mode if self.mode in ("IN", "OUT", "INOUT") else "",
            identifier(self.name),
            str(self.table_type or self.data_type or unknown),
            "NOT AGGREGATE" if self.is_aggregate is False else "",
        )
        return " ".join(filter(None, words))


class _Routine(Part):
    routine_type: str
    language: str = ""
    arguments: tuple[_Argument, ...] = ()
    return_type: _Type | None = None
    return_table_type: _Table | None = None
    definition_body: str = ""
    description: str = ""
    remote_function_options: object = None


def routine_metadata(name: TableName, resource: bytes) -> RoutineMetadata:
    """Raises pydantic's `ValidationError` for anything but a routine resource."""
    routine = _Routine.model_validate_json(resource)
    return RoutineMetadata(
        type="PROCEDURE" if routine.routine_type == "PROCEDURE" else "FUNCTION",
        definition=routine.definition_body or None,
        description=routine.description or None,
        statement=_statement(name, routine),
    )


def _statement(name: TableName, routine: _Routine) -> str | None:
    keyword = _KEYWORDS.get(routine.routine_type, "FUNCTION")
    head = f"CREATE {keyword} `{name}`({', '.join(map(str, routine.arguments))})"
    if returned := routine.return_table_type or routine.return_type:
        head += f" RETURNS {returned}"
    body = routine.definition_body
    if routine.remote_function_options is not None:
        return f"{head} REMOTE WITH CONNECTION DEFAULT"
    if routine.language not in ("SQL", "", "LANGUAGE_UNSPECIFIED"):
        return f"{head} LANGUAGE {'js' if routine.language == 'JAVASCRIPT' else routine.language} AS ''"
    if not body.strip():
        return None
    # Each body ends its own line, as it may end in a comment.
    if keyword == "PROCEDURE":
        # The body may come with its BEGIN and END or without, and a block within a block is the same.
        return f"{head}\nBEGIN\n{body}\n;\nEND"
    return f"{head} AS (\n{body}\n)"


def _listed(fields: tuple[_Field, ...]) -> str:
    return ", ".join(
        f"{identifier(field.name)} {field.type}" if field.name else str(field.type) for field in fields
    )
