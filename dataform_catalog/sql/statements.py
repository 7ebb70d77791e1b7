"""What the readers of statements share."""

from dataform_catalog.sql import commands as c
from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.queries import QueryParser
from dataform_catalog.sql.tokens import BROKEN, SqlError

TEMPORARY = ("TEMP", "TEMPORARY")


class StatementParser(QueryParser):
    first = 0
    """The statement's first token."""
    fills: c.Filled = None
    """Known even if the rest of the statement cannot be read."""

    def begin(self, at: int) -> None:
        self.seek(at)
        self.first, self.fills = at, None

    def other(self) -> c.Other:
        self.knows_grammar = False
        self.skip_to(())
        return c.Other(span=self.span(self.first))

    def inner_query(self) -> s.Query:
        """The query that ends a statement. Its grammar is known, even if the statement's is not."""
        self.skip_hint()
        self.knows_grammar = True
        query = self.query()
        if self.peek() != ";":
            self.fail()
        return query

    def options(self) -> c.Options:
        """Starts after the word OPTIONS. Those that cannot be read are left out: lineage needs none."""
        first, depth, options = self.at, self.depth, {}
        try:
            self.expect("(")
            while self.peek(1) == "=":
                name = self.word().lower()
                self.at += 1
                options[name] = self.expression()
                self.take(",")
            self.expect(")")
        except SqlError:
            self.at, self.depth = first, depth
            self.skip_brackets()
        return options

    def skip_one(self) -> None:
        """A word, or brackets with all that they hold."""
        if self.peek() == "(":
            self.skip_brackets()
        elif self.peek() in (")", "SELECT", BROKEN):
            self.fail()
        else:
            self.at += 1


def reading(table: s.Path, items: list[s.Item | s.Star], where: s.Expression | None = None) -> s.Query:
    """The query that stands for a statement's use of a table."""
    span = table.span
    select = s.Select(items, source=[s.Join(table, span=span)], where=where, span=span)
    return s.Query(None, select, [], span=span)
