"""What a column of a temp table holds after a statement has set it, or one of its fields."""

from dataform_catalog.lineage.resolving.labels import Labelled, ShownAs
from dataform_catalog.lineage.resolving.merging import either
from dataform_catalog.lineage.resolving.values import IDENTITY, Row, Value
from dataform_catalog.names import fold


class Part(Row):
    """One field of a struct, which is matched with the others by name."""

    def __init__(self, struct: Value, name: str, value: Value) -> None:
        super().__init__([name], [value])
        self.name = name
        self._struct = struct

    @property
    def origin(self) -> Value:
        return self._struct.origin


def added(old: Value, new: list[Value]) -> Value:
    """Where it can, a part goes straight to its field, so that the others need not pass every UPDATE."""
    parts = [part for value in new if isinstance(part := value.bare, Part)]
    row = _fields(old) if len(parts) == len(new) else None
    if not row or any(fold(part.name) not in row.index for part in parts):
        return either([old, *new])
    for part in parts:
        row = row.replaced(part.name, added(row.field(part.name), part.values))
    return Labelled(row, ShownAs([old, *new]))


def erased(row: Row, path: list[str]) -> Row:
    """Without the sources of one field. A struct with unknown fields keeps them, which says too much."""
    name, *below = path
    if (old := row.index.get(fold(name))) and not below:
        return row.replaced(name, Value((), IDENTITY, old.type))
    if old and (struct := _fields(old)):
        return row.replaced(name, Labelled(erased(struct, below), ShownAs([old])))
    return row


def _fields(struct: Value) -> Row | None:
    row = struct.bare.row()
    return row if row and not row.rests else None
