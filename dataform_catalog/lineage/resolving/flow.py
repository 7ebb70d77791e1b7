"""What variables and temp tables hold after branches, exception handlers and loops."""

from collections.abc import Callable, Iterable, Sequence

from dataform_catalog.lineage.resolving.merging import cell, feed
from dataform_catalog.lineage.resolving.session import Binding, Session, any_of, is_temp
from dataform_catalog.lineage.resolving.values import NULL, Row

Body = Callable[[], None]


def branches(session: Session, bodies: Sequence[Body]) -> None:
    """Exactly one of the bodies runs."""
    if len(bodies) == 1:
        bodies[0]()
        return
    before = session.bindings
    outcomes: dict[str, list[Binding]] = {}
    for body in bodies:
        session.bindings, start = dict(before), len(session.history)
        body()
        for key in _grouped(session.history[start:]):
            if key in session.bindings:
                outcomes.setdefault(key, []).append(session.bindings[key])
    session.bindings = before
    for key, bindings in outcomes.items():
        if len(bindings) < len(bodies) and key in before:
            bindings.insert(0, before[key])
        session.bind(key, any_of(key, bindings))


def handler(session: Session, before: dict[str, Binding], start: int, body: Body) -> None:
    """The handler may run after any statement of its block, which began at `start` in the history."""

    def run() -> None:
        for key, bindings in _grouped(session.history[start:]).items():
            session.bind(key, any_of(key, [before[key], *bindings] if key in before else bindings))
        ends = len(session.history)
        body()
        # What the handler leaves alone is traced as the block left it.
        changed = _grouped(session.history[ends:])
        session.bindings.update({key: binding for key, binding in after.items() if key not in changed})

    after = dict(session.bindings)
    branches(session, [run, lambda: None])


def loop(session: Session, assigned: set[str], body: Body) -> None:
    """The body is resolved once. What it assigns is fed back to what it read, as a further pass would."""
    cells = {
        key: Binding(cell(value), cell(rows), None if key.lstrip("@") in assigned else texts)
        for key, (value, rows, texts) in session.bindings.items()
        if is_temp(key) or key.lstrip("@") in assigned
    }
    session.bindings.update(cells)
    start = len(session.history)
    body()
    for key, bindings in _grouped(session.history[start:]).items():
        if key not in cells:
            continue
        entry = cells[key]
        for binding in bindings:
            feed(entry.rows, binding.rows)
            _feed_value(entry, binding, is_temp(key))
        session.bind(key, any_of(key, [entry, *bindings]))


def _feed_value(entry: Binding, binding: Binding, by_name: bool) -> None:
    target, value = entry.value, binding.value
    if by_name and isinstance(target, Row) and isinstance(value, Row) and not target.rests:
        value = Row(target.names, [value.index.get((name or "").lower(), NULL) for name in target.names])
    feed(target, value)


def _grouped(history: Iterable[tuple[str, Binding]]) -> dict[str, list[Binding]]:
    groups: dict[str, list[Binding]] = {}
    for key, binding in history:
        groups.setdefault(key, []).append(binding)
    return groups
