"""ZetaSQL's parser and analyzer, set up to read names as BigQuery does."""

import re
from contextlib import contextmanager
from functools import cache

from google.protobuf.empty_pb2 import Empty
from zetasql.core.local_service import ZetaSqlLocalService
from zetasql.wasi._pb2.zetasql.local_service import local_service_pb2 as service
from zetasql.wasi._pb2.zetasql.proto import options_pb2, simple_catalog_pb2
from zetasql.wasi._pb2.zetasql.public import options_pb2 as public_options

DEFAULT_PROJECT = "acme-analytics"
# BigQuery has these, though ZetaSQL leaves them out of its maximum.
_FEATURES = (
    "CREATE_TABLE_CLONE",
    "CREATE_VIEWS_WITH_COLUMN_OPTIONS",
    "ALTER_COLUMN_SET_DATA_TYPE",
    "LIKE_ANY_SOME_ALL_ARRAY",
    "ADDITIONAL_DATE_TIME_FUNCTIONS",
    "ALIASES_FOR_STRING_AND_DATE_FUNCTIONS",
    "COLLATION_SUPPORT",
)
_PSEUDO_COLUMNS = {"_TABLE_SUFFIX": "STRING", "_PARTITIONTIME": "TIMESTAMP", "_PARTITIONDATE": "DATE"}


class Node:
    """A message of either AST, without its `Any...` wrappers and with its parents' fields as its own."""

    def __init__(self, proto):
        while proto.DESCRIPTOR.name.startswith("Any"):
            proto = proto.ListFields()[0][1]
        self.proto = proto
        self.kind = re.sub(r"^(Resolved|AST)|Proto$", "", proto.DESCRIPTOR.name)

    def __getattr__(self, name):
        owner = self.proto
        while name not in owner.DESCRIPTOR.fields_by_name:
            owner = owner.parent
        field, value = owner.DESCRIPTOR.fields_by_name[name], getattr(owner, name)
        if field.is_repeated:
            return [Node(item) for item in value] if field.message_type else list(value)
        if field.enum_type:
            return field.enum_type.values_by_number[value].name
        if not field.message_type:
            return value
        if not owner.HasField(name):
            return None
        return value if field.message_type.name == "TypeProto" else Node(value)


def _call(method, request, response):
    client = ZetaSqlLocalService.get_instance().wasm_client
    return client.call_grpc_func(f"ZetaSqlLocalService_{method}", request, response)


@cache
def _language():
    request = service.LanguageOptionsRequest(maximum_features=True)
    language = _call("GetLanguageOptions", request, options_pb2.LanguageOptionsProto)
    language.enabled_language_features.extend(
        public_options.LanguageFeature.Value(f"FEATURE_{name}") for name in _FEATURES
    )
    language.product_mode = public_options.PRODUCT_EXTERNAL
    language.ClearField("supported_statement_kinds")
    language.reserved_keywords[:] = ["QUALIFY", "MATCH_RECOGNIZE"]
    return language


def parse_script(sql):
    request = service.ParseRequest(sql_statement=sql, options=_language(), allow_script=True)
    return Node(_call("Parse", request, service.ParseResponse).parsed_script).statement_list_node


@cache
def parse_type(text):
    request = service.AnalyzeRequest(sql_expression=f"CAST(NULL AS {text})")
    request.options.language_options.CopyFrom(_language())
    request.simple_catalog.name = "types"
    return Node(_call("Analyze", request, service.AnalyzeResponse).resolved_expression).type


def _catalog(sql, tables, functions):
    catalog = simple_catalog_pb2.SimpleCatalogProto(name="root", custom_function=functions)
    catalog.builtin_function_options.language_options.CopyFrom(_language())
    for name in ("max_by", "min_by"):  # BigQuery has them; ZetaSQL does not.
        signature = catalog.custom_function.add(
            name_path=[name], group="ZetaSQL", mode="AGGREGATE"
        ).signature.add()
        signature.return_type.kind = signature.argument.add(kind="ARG_TYPE_ANY_1").kind
        signature.argument.add(kind="ARG_TYPE_ANY_2")
    for name, columns in tables.items():
        for path in _spellings(name, sql):
            _add_table(catalog, path, name, columns, sql)
    return catalog


@contextmanager
def analyzer_of(sql, tables):
    """Gives a function that resolves edits of `sql`. They share a catalog, which is slow to build."""
    request = service.RegisterCatalogRequest(simple_catalog=_catalog(sql, tables, []))
    registered = _call("RegisterCatalog", request, service.RegisterResponse).registered_id

    def resolve(statement):
        request = service.AnalyzeRequest(sql_statement=statement, registered_catalog_id=registered)
        request.options.language_options.CopyFrom(_language())
        _call("Analyze", request, service.AnalyzeResponse)

    try:
        yield resolve
    finally:
        _call("UnregisterCatalog", service.UnregisterRequest(registered_id=registered), Empty)


def analyze(sql, tables, variables, functions, parameters):
    """Resolves one statement. Tables map to their columns' types; variables and parameters to a type."""
    catalog = _catalog(sql, tables, functions)
    for name, type_ in variables.items():
        catalog.constant.add(name_path=[name], type=type_).value.SetInParent()
    request = service.AnalyzeRequest(sql_statement=sql, simple_catalog=catalog)
    request.options.language_options.CopyFrom(_language())
    request.options.preserve_column_aliases = True
    for name, type_ in parameters.items():
        if isinstance(name, int):
            request.options.parameter_mode = public_options.PARAMETER_POSITIONAL
            request.options.positional_query_parameters.append(type_)
        else:
            request.options.query_parameters.add(name=name, type=type_)
    for name, type_ in {"row_count": "INT64", "error.message": "STRING"}.items():
        request.options.system_variables.add(name_path=name.split("."), type=parse_type(type_))
    return Node(_call("Analyze", request, service.AnalyzeResponse).resolved_statement)


def _spellings(name, sql):
    """The paths by which `sql` may name a table: backticks can enclose any run of its parts."""
    *scope, table = name.rsplit(".", 2)
    pattern = re.escape(table[:-1]) + r"\d*\*?" if table.endswith("*") else re.escape(table)
    for last in set(re.findall(pattern, sql)):
        if not scope:
            yield from ([last], ["_SESSION", last], [f"_SESSION.{last}"])
            continue
        project, dataset = scope
        yield from ([f"{project}.{dataset}.{last}"], [project, dataset, last])
        yield from ([f"{project}.{dataset}", last], [project, f"{dataset}.{last}"])
        if project == DEFAULT_PROJECT:
            yield from ([f"{dataset}.{last}"], [dataset, last])


def _add_table(catalog, path, name, columns, sql):
    for part in path[:-1]:
        catalog = next((c for c in catalog.catalog if c.name == part), None) or catalog.catalog.add(name=part)
    table = catalog.table.add(name=name, name_in_catalog=path[-1])
    for column, type_ in columns.items():
        table.column.add(
            name=column, type=type_, is_writable_column=True, can_update_unwritable_to_default=True
        )
    for column, text in _PSEUDO_COLUMNS.items():
        if column in sql.upper() and (column != "_TABLE_SUFFIX" or name.endswith("*")):
            table.column.add(name=column, type=parse_type(text), is_pseudo_column=True)
