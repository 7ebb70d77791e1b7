"""What variables and temp tables hold after branches, exception handlers and loops."""

from bisect import bisect_right
from collections.abc import Callable, Sequence

from dataform_catalog.lineage.resolving.merging import cell, feed
from dataform_catalog.lineage.resolving.options import Branch, in_branch
from dataform_catalog.lineage.resolving.values import NULL, Row
from dataform_catalog.lineage.resolving.variables import Binding, Variables, any_of, is_temp

Body = Callable[[], None]
_Stages = dict[str, list[Binding | None]]


def _stages(variables: Variables, body: Body) -> _Stages:
    """Runs the body. For each name that it changed: what it held before, then after each change."""
    start = len(variables.history)
    body()
    stages: _Stages = {}
    for key, old, new in variables.history[start:]:
        stages.setdefault(key, [old]).append(new)
    return stages


def _meet(variables: Variables, key: str, options: Sequence[Binding | None]) -> None:
    bindings = [binding for binding in options if binding]
    variables.bind(key, any_of(key, bindings) if bindings else None)


def branches(variables: Variables, bodies: Sequence[Body]) -> None:
    """Exactly one of the bodies runs."""
    if len(bodies) == 1:
        bodies[0]()
        return
    outcomes: dict[str, dict[int, Binding | None]] = {}
    for way, body in enumerate(bodies):
        for key, stages in _stages(variables, body).items():
            outcomes.setdefault(key, {})[way] = stages[-1]
            variables.bind(key, stages[0])
    fork = object()
    for key, ends in outcomes.items():
        before = variables.bindings.get(key)
        if len(ends) == len(bodies) - 1:
            before = _in_branch(before, (fork, next(way for way in range(len(bodies)) if way not in ends)))
        unchanged = [before] if len(ends) < len(bodies) else []
        _meet(variables, key, unchanged + [_in_branch(end, (fork, way)) for way, end in ends.items()])


def _in_branch(binding: Binding | None, branch: Branch) -> Binding | None:
    if not binding or not binding.options:
        return binding
    return binding._replace(options=in_branch(binding.options, branch))


def leavable(variables: Variables, body: Body, exits: list[int]) -> None:
    """The body may end early. It notes in `exits` how long the history was at each such place."""
    start = len(variables.history)
    body()
    ends: _Stages = {}
    last: dict[str, int] = {}
    for at, (key, old, _) in enumerate(variables.history[start:], start):
        if bisect_right(exits, at) > bisect_right(exits, last.get(key, -1)):
            ends.setdefault(key, []).append(old)
        last[key] = at
    for key, options in ends.items():
        if key in variables.bindings or is_temp(key):
            _meet(variables, key, [*options, variables.bindings.get(key)])


def handled(variables: Variables, body: Body, handler: Body) -> None:
    """The handler may run after any statement of the body. What it leaves alone is as the body left it."""
    tried = _stages(variables, body)
    for key, stages in tried.items():
        _meet(variables, key, stages)
    caught = _stages(variables, handler)
    for key, stages in tried.items():
        if key not in caught:
            variables.bind(key, stages[-1])
    for key, stages in caught.items():
        _meet(variables, key, [tried[key][-1] if key in tried else stages[0], stages[-1]])


def loop(variables: Variables, assigned: set[str], body: Body) -> None:
    """The body is resolved once. What it assigns is fed back to what it read, as a further pass would."""
    for key in sorted(assigned | variables.temps):
        if old := variables.bindings.get(key):
            variables.bind(key, Binding(cell(old.value), cell(old.rows)))
    for key, stages in _stages(variables, body).items():
        entry = stages[0]
        if entry and (key in assigned or is_temp(key)):
            changes = [binding for binding in dict.fromkeys(stages[1:]) if binding]
            for binding in changes:
                feed(entry.rows, binding.rows)
                _feed_value(entry, binding, is_temp(key))
            _meet(variables, key, [entry, *changes])


def _feed_value(entry: Binding, binding: Binding, by_name: bool) -> None:
    target, value = entry.value, binding.value
    if by_name and isinstance(target, Row) and isinstance(value, Row) and not target.rests:
        value = Row(target.names, [value.index.get((name or "").lower(), NULL) for name in target.names])
    feed(target, value)
