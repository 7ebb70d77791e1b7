"""Has sqlglot parse an expression's adapted tokens, and turns its tree into our records."""

from dataclasses import dataclass
from typing import Any

from sqlglot import exp
from sqlglot.errors import ParseError
from sqlglot.parser import Parser
from sqlglot.tokenizer_core import Token

from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.tokens import SqlError


@dataclass(slots=True)
class Marker:
    """Stands in an argument list for syntax that was taken out of it."""

    role: str
    """ORDER, KEY and FILTER hold from here on, LAMBDA and LET for the next argument, AS and TYPE for the
    one before. EMPTY fills a list that sqlglot needs to have an item."""
    names: list[str]


Leaf = s.Expression | Marker
_STRUCTURED = frozenset(
    {exp.Literal, exp.Anonymous, exp.Case, exp.Tuple, exp.Array, exp.Bracket, exp.Dot, exp.DPipe}
)


def parse(parser: Parser, tokens: list[Token], leaves: list[Any], at: int) -> s.Expression:
    """Each number and function name among the tokens is an index into `leaves`."""
    try:
        (tree,) = parser.parse_into(exp.Condition, tokens, "?")
    except ParseError:
        raise SqlError("an expression is invalid or not supported", at) from None
    return _lower(tree, leaves)


def _lower(node: Any, leaves: list[Any]) -> s.Expression:
    kind, args = type(node), node.args
    if kind is exp.Literal:
        leaf: s.Expression = leaves[int(args["this"])]
        return leaf
    if kind is exp.Anonymous:
        return _call(leaves[int(args["this"])], args["expressions"], leaves)
    if kind is exp.Paren:
        return _lower(args["this"], leaves)
    if kind not in _STRUCTURED:
        return _operation(node, leaves)
    if kind is exp.Case:
        return _case(args, leaves)
    if kind is exp.DPipe:
        return _concatenation(node, leaves)
    if kind is exp.Dot:
        path = leaves[int(node.name)]
        return s.Field(_lower(args["this"], leaves), path.parts[0], path.at)
    if kind is exp.Bracket and type(dot := args["this"]) is exp.Dot:
        member = leaves[int(dot.name)]
        if isinstance(member, s.Call):
            return _call(member, [dot.this, *args["expressions"]], leaves)
    items = [_lower(child, leaves) for child in args.get("expressions") or ()]
    if kind is exp.Bracket:
        index = items[0] if len(items) == 1 else s.Operation(items)
        return s.Subscript(_lower(args["this"], leaves), index)
    return s.ArrayOf(items) if kind is exp.Array else s.StructOf([s.Item(item, None) for item in items])


def _operation(node: Any, leaves: list[Any]) -> s.Operation:
    """A chain of operators is a tree as deep as it is long, so this does not recurse."""
    operands, pending = [], [node]
    for current in pending:
        for child in current.args.values():
            kind = type(child)
            if kind is exp.Literal:
                operands.append(leaves[int(child.args["this"])])
            elif kind in _STRUCTURED:
                operands.append(_lower(child, leaves))
            elif isinstance(child, exp.Expr):
                pending.append(child)
    return s.Operation(operands)


def _concatenation(node: Any, leaves: list[Any]) -> s.Call:
    parts = []
    while type(node) is exp.DPipe:
        parts.append(_lower(node.args["expression"], leaves))
        node = node.args["this"]
    parts.append(_lower(node, leaves))
    return s.Call("||", parts[::-1])


def _case(args: dict[str, Any], leaves: list[Any]) -> s.Case:
    conditions = [args.get("this"), *(branch.args["this"] for branch in args["ifs"])]
    results = [*(branch.args["true"] for branch in args["ifs"]), args.get("default")]
    return s.Case(
        [_lower(node, leaves) for node in conditions if node is not None],
        [_lower(node, leaves) for node in results if node is not None],
    )


def _call(call: s.Call | s.Cast, children: list[Any], leaves: list[Any]) -> s.Expression:
    arguments, marked = [], False
    for child in children:
        argument = leaves[int(child.args["this"])] if type(child) is exp.Literal else _lower(child, leaves)
        marked = marked or type(argument) is Marker
        arguments.append(argument)
    if isinstance(call, s.Cast):
        call.operand = _struct(arguments)
        return call
    if call.name == "STRUCT":
        return _struct(arguments)
    if marked:
        return _marked_call(call, arguments)
    call.arguments = arguments
    return call


def _struct(arguments: list[Leaf]) -> s.StructOf:
    fields: list[s.Item] = []
    for argument in arguments:
        if not isinstance(argument, Marker):
            fields.append(s.Item(argument, s.implicit_name(argument)))
        elif argument.role == "AS":
            fields[-1].name = argument.names[0]
    return s.StructOf(fields)


def _marked_call(call: s.Call, arguments: list[Leaf]) -> s.Expression:
    groups: dict[str, list[s.Expression]] = {"": call.arguments, "ORDER": [], "KEY": [], "FILTER": []}
    group, bindings = call.arguments, []
    previous = cast_type = None
    for argument in arguments:
        if isinstance(argument, Marker):
            group = groups.get(argument.role, group)
            cast_type = argument.names[0] if argument.role == "TYPE" else cast_type
            previous = argument
            continue
        if previous and previous.role == "LET":
            bindings.append((previous.names[0], argument))
        elif previous and previous.role == "LAMBDA":
            group.append(s.Lambda(previous.names, argument))
        else:
            group.append(argument)
        previous = None
    if call.arguments and cast_type:
        return s.Cast(call.arguments[0], cast_type, call.arguments[1:])
    if call.arguments and bindings:
        return s.Let(bindings, call.arguments[-1])
    call.order, call.keys, call.filters = (tuple(groups[role]) for role in ("ORDER", "KEY", "FILTER"))
    return call
