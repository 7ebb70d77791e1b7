"""Reads one simple statement."""

from collections.abc import Callable

from dataform_catalog.sql import commands as c
from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.queries import QueryParser
from dataform_catalog.sql.tokens import NOT_NAMES, Tokens
from dataform_catalog.sql.types import Column

QUERY_STARTS = ("SELECT", "WITH", "FROM", "(")
_WITHOUT_LINEAGE = frozenset(
    {"GRANT", "REVOKE", "RAISE", "BEGIN", "START", "COMMIT", "ROLLBACK", "UNDROP"}
    | {"RETURN", "BREAK", "LEAVE", "CONTINUE", "ITERATE"}
)
_OTHER_OBJECTS = frozenset(
    {"SCHEMA", "PROCEDURE", "SEARCH", "VECTOR", "INDEX", "ROW", "CAPACITY", "RESERVATION", "ASSIGNMENT"}
    | {"CONNECTION", "DATA_POLICY", "PROPERTY"}
)
_QUALIFIERS = frozenset({"TEMP", "TEMPORARY", "MATERIALIZED", "EXTERNAL", "SNAPSHOT", "AGGREGATE"})


class StatementParser(QueryParser):
    def __init__(self, stream: Tokens) -> None:
        super().__init__(stream)
        self.filled: c.Create | s.Path | list[str] | None = None
        """The table or the variables that the statement fills, known even if the rest of it fails."""

    def start(self, at: int) -> None:
        self.at, self.depth, self.filled = at, 0, None

    def statement(self) -> c.Command | None:
        """None for a statement that has no bearing on lineage."""
        self.skip_hint()
        if self.peek() in QUERY_STARTS:
            command: c.Command | None = self.query()
        elif key := self.take_any(_READERS):
            command = _READERS[key](self)
        elif self.take_any(_WITHOUT_LINEAGE):
            command = None
        else:
            self.fail()
        if command is None:
            self.skip_to(())
        elif self.peek() != ";":
            self.fail()
        return command

    def _table(self) -> s.Path:
        at = self.at
        return s.Path(self.table_path(), at)

    def _target(self) -> s.Path:
        self.filled = table = self._table()
        return table

    def _create(self) -> c.Command | None:
        self.take_all("OR", "REPLACE")
        qualifiers = set()
        while qualifier := self.take_any(_QUALIFIERS):
            qualifiers.add(qualifier)
        temporary = not qualifiers.isdisjoint(("TEMP", "TEMPORARY"))
        if self.take("FUNCTION"):
            return self._function("AGGREGATE" in qualifiers) if temporary else None
        if self.take_any(_OTHER_OBJECTS) or (self.peek(1) == "FUNCTION" and self.peek(2) not in (".", "-")):
            return None
        if self.take("MODEL"):
            return self._model()
        if not self.take_any(("TABLE", "VIEW")):
            self.fail()
        if_missing = self.take_all("IF", "NOT", "EXISTS")
        self.filled = create = c.Create(self._table(), temporary, if_missing)
        self._table_definition(create)
        return create

    def _table_definition(self, create: c.Create) -> None:
        if self.peek() == "(":
            create.columns = self._columns()
        if self.take("LIKE"):
            create.like = self._table()
        elif self.take_any(("CLONE", "COPY")):
            create.query = s.Query(None, [s.Join(self._table(), self.at)], [])
            self.skip_to(())
        self.skip_to(("AS", "SELECT"))
        if self.take_all("AS", "REPLICA", "OF"):
            create.query = s.Query(None, [s.Join(self._table(), self.at)], [])
            self.skip_to(())
        elif self.take("AS"):
            create.query = self.query()

    def _columns(self) -> list[Column]:
        self.expect("(")
        columns = []
        while not self.take(")"):
            is_constraint = self.peek(1) == "KEY" or (self.peek() == "CONSTRAINT" and self.peek(3) == "KEY")
            if not is_constraint:
                columns.append(self._column())
            self.skip_to((",",))
            if self.peek() != ")":
                self.expect(",")
        return columns

    def _column(self) -> Column:
        name = self.name()
        untyped = self.peek() in (",", ")", "OPTIONS", "ANY")
        return Column(name, None if untyped else self.type())

    def _function(self, aggregate: bool) -> c.Function:
        self.take_all("IF", "NOT", "EXISTS")
        name = ".".join(self.path()).upper()
        self.filled = [f"{name}()"]
        function = c.Function(name, self._columns(), None, None, aggregate)
        if self.take("RETURNS"):
            function.returns = self.type()
        self.skip_to(("AS",))
        if self.take("AS") and self.peek() == "(":
            start = self.at
            function.body = self.expression()
            function.size = self.at - start
        self.skip_to(())
        return function

    def _model(self) -> c.Evaluate | None:
        self.skip_to(("AS",))
        if self.take("AS") and (self.peek() != "(" or self.at_subquery()):
            return c.Evaluate(s.Subquery(self.query(), "ARRAY"))
        return None

    def _load(self) -> c.Create | None:
        self.expect("DATA")
        self.take_any(("INTO", "OVERWRITE"))
        temporary = bool(self.take_any(("TEMP", "TEMPORARY")))
        self.take("TABLE")
        create = c.Create(self._table(), temporary, if_missing=True)
        if self.peek() == "(":
            create.columns = self._columns()
        self.skip_to(())
        return create

    def _alter(self) -> c.Alter | None:
        if not self.take_any(("TABLE", "VIEW")):
            return None
        self.take_all("IF", "EXISTS")
        alter = c.Alter(self._table())
        self.listed(lambda: self._alteration(alter))
        return alter

    def _alteration(self, alter: c.Alter) -> None:
        if self.take_all("ADD", "COLUMN"):
            self.take_all("IF", "NOT", "EXISTS")
            alter.added.append(self._column())
        elif self.take_all("DROP", "COLUMN"):
            alter.dropped.append(self._altered_column(alter))
        elif self.take_all("RENAME", "COLUMN"):
            old = self._altered_column(alter)
            self.expect("TO")
            alter.renamed.append((old, self.name()))
        elif self.take_all("ALTER", "COLUMN"):
            self._altered_column(alter)
        elif self.take_all("RENAME", "TO"):
            alter.new_name = self.table_path()[-1].rpartition(".")[2]
        elif self.take("ADD"):
            self.skip_to(("(", ","))
            if self.keys[self.at - 1] == "KEY":
                alter.required += [(alter.table, name) for name in self.bracketed(self.name)]
            if self.take("REFERENCES"):
                other = self._table()
                alter.required += [(other, name) for name in self.bracketed(self.name)]
        self.skip_to((",",))

    def _altered_column(self, alter: c.Alter) -> str:
        is_optional = self.take_all("IF", "EXISTS")
        name = self.name()
        if not is_optional:
            alter.required.append((alter.table, name))
        return name

    def _drop(self) -> c.Empty | None:
        if not self.take_any(("TABLE", "VIEW")) or self.peek() == "FUNCTION":
            return None
        self.take_all("IF", "EXISTS")
        table = self._table()
        self.skip_to(())
        return c.Empty(table, drop=True)

    def _truncate(self) -> c.Empty | None:
        self.expect("TABLE")
        table = self._table()
        return c.Empty(table, drop=False) if self.peek() == ";" else None

    def _insert(self) -> c.Change:
        self.take("INTO")
        table = self._target()
        if self.peek() == "AS" or (self.peek() != "VALUES" and self.peek() not in NOT_NAMES):
            self.alias()
        return c.Change(table, None, [], [c.Clause("SOURCE", insert=self._inserted())])

    def _inserted(self) -> c.Insert:
        columns = self.bracketed(self.name) if self.peek() == "(" and not self.at_subquery() else None
        if self.take("ROW"):
            return c.Insert(columns, None)
        if self.take("VALUES"):
            return c.Insert(columns, self.listed(lambda: self.bracketed(self.expression)))
        return c.Insert(columns, self.query())

    def _update(self) -> c.Change:
        table, alias = self._target(), self.alias()
        clause = c.Clause(sets=self._sets())
        source = self.joins() if self.take("FROM") else []
        clause.condition = self.expression() if self.take("WHERE") else None
        return c.Change(table, alias, source, [clause])

    def _sets(self) -> list[tuple[s.Expression, s.Expression]]:
        self.expect("SET")
        return self.listed(self._set_item)

    def _set_item(self) -> tuple[s.Expression, s.Expression]:
        place = self.expression(stop="=")
        self.expect("=")
        return place, self.expression()

    def _delete(self) -> c.Change:
        self.take("FROM")
        table, alias = self._target(), self.alias()
        condition = self.expression() if self.take("WHERE") else None
        return c.Change(table, alias, [], [c.Clause(condition=condition)])

    def _merge(self) -> c.Change:
        self.take("INTO")
        table, alias = self._target(), self.alias()
        self.expect("USING")
        source = self.from_item()
        self.expect("ON")
        clauses = [c.Clause(condition=self.expression())]
        while len(clauses) == 1 or self.peek() == "WHEN":
            clauses.append(self._merge_clause())
        return c.Change(table, alias, [source], clauses)

    def _merge_clause(self) -> c.Clause:
        self.expect("WHEN")
        clause = c.Clause()
        if self.take_all("NOT", "MATCHED"):
            self.take_all("BY", "TARGET")
            clause.sees = "TARGET" if self.take_all("BY", "SOURCE") else "SOURCE"
        else:
            self.expect("MATCHED")
        if self.take("AND"):
            clause.condition = self.expression()
        self.expect("THEN")
        if self.take("UPDATE"):
            clause.sets = self._sets()
        elif self.take("INSERT"):
            clause.insert = self._inserted()
        else:
            self.expect("DELETE")
        return clause

    def _declare(self) -> c.Declare:
        self.filled = names = self.listed(self.name)
        type_ = None if self.peek() == "DEFAULT" else self.type()
        self.skip_to(("DEFAULT",))
        return c.Declare(names, type_, self.expression() if self.take("DEFAULT") else None)

    def _set(self) -> c.Assign:
        if self.take_all("@", "@"):
            names = ["@@" + ".".join(self.path())]
        else:
            names = self.bracketed(self.name) if self.peek() == "(" else [self.name()]
        self.filled = names
        self.expect("=")
        return c.Assign(names, self.expression())

    def _execute(self) -> c.Execute:
        self.expect("IMMEDIATE")
        execute = c.Execute(self.expression(), [], [])
        while clause := self.take_any(("INTO", "USING")):
            if clause == "INTO":
                execute.into = self.listed(self.name)
            else:
                execute.using = self.listed(self.item)
        return execute

    def _call(self) -> c.CallProcedure:
        name = ".".join(self.table_path())
        return c.CallProcedure(name, [] if self.take_all("(", ")") else self.bracketed(self.expression))

    def _export(self) -> c.Export | None:
        if not self.take("DATA"):
            return None
        self.skip_to(("AS",))
        self.expect("AS")
        return c.Export(self.query())

    def _assert(self) -> c.Evaluate:
        expression = self.expression()
        self.skip_to(())
        return c.Evaluate(expression)


_READERS: dict[str, Callable[[StatementParser], c.Command | None]] = {
    "CREATE": StatementParser._create,
    "LOAD": StatementParser._load,
    "ALTER": StatementParser._alter,
    "DROP": StatementParser._drop,
    "TRUNCATE": StatementParser._truncate,
    "INSERT": StatementParser._insert,
    "UPDATE": StatementParser._update,
    "DELETE": StatementParser._delete,
    "MERGE": StatementParser._merge,
    "DECLARE": StatementParser._declare,
    "SET": StatementParser._set,
    "EXECUTE": StatementParser._execute,
    "CALL": StatementParser._call,
    "EXPORT": StatementParser._export,
    "ASSERT": StatementParser._assert,
}
