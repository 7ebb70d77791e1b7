"""Statements on variables, calls and the like. Each reader starts after the statement's first word."""

from dataform_catalog.sql import commands as c
from dataform_catalog.sql.statements import StatementParser
from dataform_catalog.sql.tokens import STRING
from dataform_catalog.sql.types import read_type


def declare(parser: StatementParser) -> c.Declare:
    parser.fills = names = parser.listed(parser.name)
    type_ = None if parser.peek() == "DEFAULT" else read_type(parser)
    value = parser.expression() if parser.take("DEFAULT") else None
    return c.Declare(names, type_, value, span=parser.span(parser.first))


def assign(parser: StatementParser) -> c.Assign:
    parser.knows_grammar = False
    if parser.take_all("@", "@"):
        names = ["@@" + ".".join(parser.path())]
    else:
        names = parser.bracketed(parser.name) if parser.peek() == "(" else [parser.name()]
    parser.fills = names
    parser.expect("=")
    parser.knows_grammar = True
    return c.Assign(names, parser.expression(), span=parser.span(parser.first))


def execute(parser: StatementParser) -> c.Execute:
    parser.expect("IMMEDIATE")
    text, into, using = parser.expression(), [], []
    while clause := parser.take_any(("INTO", "USING")):
        if clause == "INTO":
            parser.fills = into = parser.listed(parser.name)
        else:
            using = parser.listed(parser.item)
    return c.Execute(text, into, using, span=parser.span(parser.first))


def call(parser: StatementParser) -> c.CallProcedure:
    name = parser.table()
    if parser.peek() != "(":
        parser.fail("`(`")
    called = parser.call("", parser.first)
    return c.CallProcedure(name, called.arguments, called.argument_names, span=called.span)


def export(parser: StatementParser) -> c.Export | c.Other:
    if not parser.take("DATA"):
        return parser.other()
    parser.knows_grammar = False
    parser.skip_to(("AS",))
    parser.expect("AS")
    return c.Export(parser.inner_query(), span=parser.span(parser.first))


def assert_(parser: StatementParser) -> c.Evaluate:
    condition = parser.expression()
    if parser.take("AS"):
        parser.expect(STRING)
        parser.skip_to(())
    return c.Evaluate(condition, span=parser.span(parser.first))


def raise_(parser: StatementParser) -> c.Evaluate | c.Other:
    if parser.take_all("USING", "MESSAGE", "="):
        return c.Evaluate(parser.expression(), span=parser.span(parser.first))
    return parser.other()


def return_(parser: StatementParser) -> c.Return:
    return c.Return(span=parser.other().span)


def leave(parser: StatementParser) -> c.Leave:
    label = None if parser.peek() == ";" else parser.word().upper()
    return c.Leave(label, span=parser.other().span)


def condition(parser: StatementParser) -> c.Evaluate:
    """The head of a block, which starts at its own first token."""
    expression = parser.expression()
    return c.Evaluate(expression, span=expression.span)


def for_each(parser: StatementParser) -> c.ForEach:
    """The head of a FOR loop, which starts at its variable."""
    parser.fills = [name := parser.name()]
    parser.expect("IN")
    return c.ForEach(name, parser.subquery(), span=parser.span(parser.first))
