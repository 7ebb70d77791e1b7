"""Our tracer and its peers behind one interface.

A tool is built from the tables' columns and a default project, outside any timing. It is then called
with SQL and a query's target, and returns (table edges, column edges) with dotted ends.

The peers answer statement by statement. Their adapter does for them what a user would: it completes
table names, restores the schema's letter case, cuts struct paths to their column, matches an INSERT
to its target by position, follows temp tables, and drops edges from a table to itself or from a column
that a known table lacks.

No peer names the fields of a target. For field edges, the adapter gives them the target's types, and takes a
source that has the same leaves as its target for a copy. Any other source feeds every leaf with every leaf.
"""

from collections import defaultdict
from itertools import product
from typing import NamedTuple

import bqsqlparse
import sqlglot
from sqlglot import exp
from sqlglot.lineage import lineage
from sqlglot.optimizer.scope import traverse_scope
from sqlglot.schema import MappingSchema

from dataform_catalog.lineage import shapes, trace, trace_script
from dataform_catalog.lineage.tracer import MAX_SQL_BYTES, ListedTables
from dataform_catalog.names import TableName
from dataform_catalog.sql.types import parse_type


class BareParse:
    name = "sqlglot.parse"

    def __init__(self, tables, project):
        pass

    def __call__(self, sql, target):
        return sqlglot.parse(sql, dialect="bigquery")


class Ours:
    name = "dataform-catalog"

    def __init__(self, tables, project):
        self.tables, self.project = tables, project

    def __call__(self, sql, target):
        found = trace(sql, self.tables, default_project=self.project, target=target)
        return found.table_edges, found.column_edges

    def field_edges(self, sql, target, types):
        return trace(sql, self.tables, default_project=self.project, target=target).field_edges


class OursWithFormulas(Ours):
    name = "with formulas"

    def __call__(self, sql, target):
        options = {"default_project": self.project, "max_sql_bytes": MAX_SQL_BYTES, "formulas": True}
        name = target and TableName.parse(target)
        found = trace_script((), sql, (), ListedTables(self.tables), target=name, **options)
        return [formula.text(masked=True) for formula in found.formulas.values()]


class Write(NamedTuple):
    target: str | None
    tables: list[str]
    columns: list[tuple[str, list[tuple[str, str]]]]
    """Each output's name, with the (table, column) pairs that feed it."""
    by_position: bool = False


class Peer:
    def __init__(self, tables, project):
        self.project = project
        self.columns = {name: {c["name"].lower(): c["name"] for c in cs} for name, cs in tables.items()}

    def __call__(self, sql, target):
        edges = self._edges(sql, target)
        table_edges = {(s[0], t[0]) for s, _, t in edges if t[1] is None}
        return table_edges, {(".".join(s), ".".join(t)) for s, _, t in edges if t[1]}

    def field_edges(self, sql, target, types):
        """`types` are by dotted column name in lower case."""
        found = set()
        for source, path, column in self._edges(sql, target):
            if column[1]:
                one, other = (parse_type(types.get(".".join(end).lower())) for end in (source, column))
                ours, theirs = list(shapes.leaves(shapes.follow(one, path)[1])), list(shapes.leaves(other))
                pairs = zip(ours, theirs, strict=True) if ours == theirs else product(ours, theirs)
                found |= {(".".join(source + path + a), ".".join(column + b)) for a, b in pairs}
        return found

    def _edges(self, sql, target):
        """Each source, the fields below it, and its target."""
        feeds = defaultdict(set)
        for write in self.writes(sql):
            if not (table := self._table(write.target) if write.target else target):
                continue
            outputs = list(self._expand_stars(write.columns, feeds))
            if write.by_position and table in self.columns:
                outputs = zip(self.columns[table], (sources for _, sources in outputs), strict=False)
            for column, sources in [(None, [(read, None) for read in write.tables]), *outputs]:
                for name, part in sources:
                    source, path = self._end(self._table(name), part), tuple((part or "").split(".")[1:])
                    feeds[self._end(table, column)] |= {(source, path)} if "." in source[0] else feeds[source]
        edges = [
            (s, path, t)
            for t, sources in feeds.items()
            for s, path in sources
            if "." in t[0] and s[0] != t[0]
        ]
        return [(s, path, t) for s, path, t in edges if not t[1] or self._may_exist(*s)]

    def _expand_stars(self, outputs, feeds):
        """The peers have no schema for a temp table, so its star arrives unexpanded."""
        for name, sources in outputs:
            if sources and sources[0][1] == "*":
                temp = self._table(sources[0][0])
                yield from ((column, [(temp, column)]) for table, column in feeds if table == temp and column)
            else:
                yield name, sources

    def _may_exist(self, table, column):
        return table not in self.columns or column.lower() in self.columns[table]

    def _table(self, name):
        name = name.replace("`", "").removeprefix("_SESSION.")
        return f"{self.project}.{name}" if name.count(".") == 1 else name

    def _end(self, table, path):
        if path is None:
            return table, None
        column = path.partition(".")[0].lower()
        return table, self.columns.get(table, {}).get(column, column)


class Sqlglot(Peer):
    name = "sqlglot lineage()"

    def __init__(self, tables, project):
        super().__init__(tables, project)
        self.schema = MappingSchema(dialect="bigquery")
        for name, columns in tables.items():
            catalog, db, table = name.rsplit(".", 2)
            types = {f"`{column['name']}`": column["type"] or "UNKNOWN" for column in columns}
            self.schema.add_table(exp.table_(table, db, catalog, quoted=True), types, match_depth=False)

    def writes(self, sql):
        for statement in sqlglot.parse(sql, dialect="bigquery"):
            if isinstance(statement, exp.Query):
                yield Write(None, *self._query(statement))
            elif isinstance(statement, exp.Insert | exp.Create) and isinstance(
                statement.expression, exp.Query
            ):
                tables, columns = self._query(statement.expression)
                listed = statement.this.expressions if isinstance(statement.this, exp.Schema) else []
                if listed:
                    columns = [(c.name, sources) for c, (_, sources) in zip(listed, columns, strict=False)]
                by_position = isinstance(statement, exp.Insert) and not listed
                yield Write(_dotted(statement.this.find(exp.Table)), tables, columns, by_position)
            elif isinstance(statement, exp.Merge | exp.Update | exp.Delete):
                # lineage() takes queries alone, so these give table edges only.
                yield Write(_dotted(statement.this), list(map(_dotted, statement.find_all(exp.Table))), [])

    def _query(self, query):
        query = query.unnest().copy() if query.parent else query
        tables = [
            _dotted(source)
            for scope in traverse_scope(query)
            for source in scope.sources.values()
            if isinstance(source, exp.Table)
        ]
        roots = lineage(
            None, query, self.schema, dialect="bigquery", catalog=self.project, trim_selects=False, copy=False
        )
        aliases = {table.alias: _dotted(table) for table in query.find_all(exp.Table) if table.db}
        return tables, [(name, list(_leaves(root, aliases))) for name, root in roots.items()]


def _dotted(table):
    return ".".join(part.name for part in table.parts)


def _leaves(root, aliases):
    for node in root.walk():
        alias, _, column = (part.strip('"`') for part in node.name.rpartition("."))
        if isinstance(node.expression, exp.Table):
            yield _dotted(node.expression), column
        elif isinstance(node.expression, exp.Placeholder) and alias in aliases:
            # lineage() stops at a subquery's reference to an outer table.
            yield aliases[alias], column


class Bqsqlparse(Peer):
    name = "bqsqlparse"

    def __init__(self, tables, project):
        super().__init__(tables, project)
        self.schema = {name: list(columns.values()) for name, columns in self.columns.items()}
        self.schema |= {name.removeprefix(f"{project}."): columns for name, columns in self.schema.items()}

    def writes(self, sql):
        statements = bqsqlparse.parse(sql)
        unlisted = {
            insert.full_name
            for statement in statements
            if not isinstance(statement, bqsqlparse.nodes.Query)
            for insert in statement.find_all(bqsqlparse.nodes.InsertStmt)
            if not insert.columns
        }
        for result in bqsqlparse.extract_script_lineage(statements, self.schema):
            columns = [(c.name, [(s.table, s.column) for s in c.sources]) for c in result.columns]
            yield Write(result.target, result.tables, columns, result.target in unlisted)


TOOLS = (Ours, Sqlglot, Bqsqlparse)
