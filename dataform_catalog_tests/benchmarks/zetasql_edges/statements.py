"""The edges that each SQL statement writes, and what it leaves in temp tables."""

from dataclasses import replace

from zetasql.wasi._pb2.zetasql.proto import function_pb2

from .analyzer import DEFAULT_PROJECT, analyze
from .queries import Query
from .state import Function, State, Table, Variable
from .values import Value, erased, leaves, optional, struct_of

_NO_LINEAGE = (
    "BeginStmt",
    "CommitStmt",
    "RollbackStmt",
    "AssertStmt",
    "CreateSchemaStmt",
    "AlterTableSetOptionsStmt",
)


class Statements:
    def __init__(self, tables):
        self.state = State({name: Table.stored(name, types) for name, types in tables.items()})
        self.edges = set()
        """(source, target table, target column or None)"""
        self.field_edges = set()
        """(source, target table, the dotted name of a leaf of it)"""
        self.conditions = frozenset()
        """Tables read by the conditions passed so far."""

    def resolve(self, sql, parameters):
        node = analyze(
            sql,
            {name: table.types for name, table in self.state.tables.items()},
            {name: variable.type for name, variable in self.state.variables.items()},
            [function.declaration for function in self.state.functions.values()],
            {name: parameter.type for name, parameter in parameters.items()},
        )
        return node, Query(self.state, parameters)

    def select(self, node, query):
        """The result of a query, as a table."""
        query.visit(node.query)
        outputs = [(o.name, o.column.type, query.column(o.column)) for o in node.output_column_list]
        if node.is_value_table and (fields := outputs[0][1].struct_type.field):
            outputs = [(f.field_name, f.field_type, outputs[0][2].pick(i)) for i, f in enumerate(fields)]
        return Table({n: t for n, t, _ in outputs}, {n: v for n, _, v in outputs}, frozenset(query.reads))

    def create(self, name, table):
        if "." in name:
            self.write(name, table.values.items(), table.reads, table.types)
        self.state.tables[name] = Table.stored(name, table.types) if "." in name else table

    def write(self, name, assignments, reads, types):
        if "." in name:
            self.edges |= {(source, name, None) for source in reads | self.conditions}
            self.edges |= {(s, name, column) for column, value in assignments for s in value.sources}
            for column, value in assignments:
                for path, sources in leaves(value, types[column]):
                    leaf = ".".join((name, column, *path))
                    self.field_edges |= {(s, name, leaf) for s in sources if s.path is not None}
            return
        for column, value in assignments:
            self.state.tables[name] |= Table({}, {column: value}, frozenset())
        self.state.tables[name] |= Table({}, {}, frozenset(reads))

    def execute(self, node, query):
        match node.kind:
            case "QueryStmt":
                return self.select(node, query)
            case "CreateTableAsSelectStmt" | "CreateViewStmt" | "CreateMaterializedViewStmt":
                self.create(_name(node.name_path), self.select(node, query))
            case "CreateTableStmt":
                self._create_table(node)
            case "CreateSnapshotTableStmt":
                self.create(_name(node.name_path), self.state.tables[node.clone_from.table.name])
            case "CreateFunctionStmt":
                self._create_function(node, query)
            case "InsertStmt" | "UpdateStmt" | "DeleteStmt" | "MergeStmt":
                query.visit(node.table_scan)
                name = node.table_scan.table.name
                assignments = list(_assignments(node, query))
                if "." not in name and _updates_every_row(node):
                    self._erase(name, node.update_item_list)
                self.write(name, assignments, query.reads, self.state.tables[name].types)
            case "TruncateStmt":
                name = node.table_scan.table.name
                self.create(name, Table(self.state.tables[name].types, {}, frozenset()))
            case "AlterTableStmt":
                for action in node.alter_action_list:
                    self._alter(_name(node.name_path), action)
            case "DropStmt":
                if "." not in (name := _name(node.name_path)):
                    self.state.tables.pop(name, None)
            case kind if kind not in _NO_LINEAGE:
                raise NotImplementedError(kind)
        return None

    def _erase(self, name, items):
        table = self.state.tables[name]
        values = dict(table.values)
        for item in items:
            target, places = item.target, []
            while target.kind == "GetStructField":
                places.insert(0, target.field_idx)
                target = target.expr
            values[target.column.name] = erased(values.get(target.column.name, Value()), places, target.type)
        self.state.tables[name] = replace(table, values=values)

    def _create_table(self, node):
        if original := node.clone_from or node.copy_from:
            table = self.state.tables[original.table.name]
        else:
            table = Table({c.name: c.type for c in node.column_definition_list}, {}, frozenset())
        self.create(_name(node.name_path), table)

    def _create_function(self, node, query):
        declaration = function_pb2.FunctionProto(name_path=node.name_path, group="UDF", mode="SCALAR")
        declaration.signature.append(node.signature.proto)
        body = Variable()
        if node.function_expression:
            body = Variable(value=query.visit(node.function_expression), reads=frozenset(query.reads))
        elif node.language == "SQL":
            declaration.group = "Templated_SQL_Function"
            declaration.templated_sql_function_argument_name.extend(node.argument_name_list)
            declaration.parse_resume_location.input = node.code
        self.state.functions[".".join(node.name_path).lower()] = Function(declaration, body)

    def _alter(self, name, action):
        table = self.state.tables[name]
        match action.kind:
            case "AddColumnAction":
                added = action.column_definition
                table = replace(table, types=table.types | {added.name: added.type})
            case "DropColumnAction":
                table = _renamed(table, action.name, None)
            case "RenameColumnAction":
                table = _renamed(table, action.name, action.new_name)
            case "RenameToAction" if "." not in name:
                del self.state.tables[name]
                name = action.new_path[-1]
            case kind if kind != "SetOptionsAction":
                raise NotImplementedError(kind)
        self.state.tables[name] = Table.stored(name, table.types) if "." in name else table

    def note_condition(self, reads):
        self.conditions |= optional(reads)


def _name(path):
    parts = ".".join(path).removeprefix("_SESSION.").split(".")
    return ".".join([DEFAULT_PROJECT, *parts] if len(parts) == 2 else parts)


def _renamed(table, old, new):
    def rename(columns):
        return {name: item for key, item in columns.items() if (name := new if key == old else key)}

    return Table(rename(table.types), rename(table.values), table.reads)


def _updates_every_row(node):
    if node.kind != "UpdateStmt" or node.from_scan:
        return False
    return node.where_expr.kind == "Literal" and node.where_expr.value.value.bool_value


def _assignments(node, query):
    """Each (column, value) that a DML statement may store."""
    if node.kind == "InsertStmt":
        if node.query:
            query.visit(node.query)
            values = map(query.column, node.query_output_column_list)
            yield from zip((column.name for column in node.insert_column_list), values, strict=True)
        for row in node.row_list:
            yield from _row(node.insert_column_list, row, query)
        return
    if node.kind != "DeleteStmt" and node.from_scan:
        query.visit(node.from_scan)
    if node.kind == "MergeStmt":
        query.filter(node.merge_expr)
        for clause in node.when_clause_list:
            query.filter(clause.match_expr)
            if clause.insert_row:
                yield from _row(clause.insert_column_list, clause.insert_row, query)
            yield from (_update(item, query) for item in clause.update_item_list)
        return
    query.filter(node.where_expr)
    if node.kind == "UpdateStmt":
        yield from (_update(item, query) for item in node.update_item_list)


def _row(columns, row, query):
    return [
        (column.name, query.visit(cell.value)) for column, cell in zip(columns, row.value_list, strict=True)
    ]


def _update(item, query):
    target, value = item.target, query.visit(item.set_value.value)
    while target.kind == "GetStructField":
        width = len(struct_of(target.expr.type))
        value = Value(fields=tuple(value if i == target.field_idx else Value() for i in range(width)))
        target = target.expr
    return target.column.name, value
