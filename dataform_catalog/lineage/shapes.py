"""What a type says of a value's leaves. Arrays are transparent, and None is a type that could be anything."""

from collections.abc import Iterator, Sequence

from dataform_catalog.sql.types import NULL_TYPE, PLAIN, StructField, Type

Path = tuple[str, ...]

_MAX_SIZE = 30_000
"""BigQuery stores 10,000 leaves. Structs that hold each other twice would otherwise grow exponentially."""
_MAX_DEPTH = 50


def is_flat(type_: Type | None) -> bool:
    """Whether it certainly holds no struct."""
    return type_ is not None and type_.is_flat


def is_void(type_: Type | None) -> bool:
    """Whether it is that of NULL or `[]`, which take the type of what they stand beside."""
    return type_ is not None and type_.is_flat and type_.core == NULL_TYPE


def is_known(type_: Type | None) -> bool:
    """Whether it says more than that the value holds no struct."""
    return type_ is not None and (type_.is_certain or struct_in(type_) is not None)


def struct_in(type_: Type | None) -> Type | None:
    """The struct that it is or is an array of, if any of its fields are known."""
    core = type_ and type_.core
    return core if core and core.fields is not None else None


def element_type(type_: Type | None) -> Type | None:
    if type_ and type_.name == "ARRAY":
        return type_.element
    return PLAIN if is_flat(type_) else None


def field_type(type_: Type | None, name: str) -> Type | None:
    struct = struct_in(type_)
    if not type_ or not struct:
        return PLAIN if is_flat(type_) else None
    found = struct.find(name)
    if found is None:
        return None
    return struct.types[found] if struct is type_ else array_of(struct.types[found])


def struct_of(fields: Sequence[StructField], complete: bool = True) -> Type | None:
    struct = Type("STRUCT", fields=tuple(fields), complete=complete)
    return struct if struct.size <= _MAX_SIZE and struct.depth <= _MAX_DEPTH else None


def array_of(element: Type | None) -> Type:
    return element if element and element.name == "ARRAY" else Type("ARRAY", element)


def matched(first: Type | None, second: Type | None) -> tuple[Type, Type] | None:
    """Their structs, if the fields of one can be paired with the other's by position."""
    one, other = struct_in(first), struct_in(second)
    if one and other and one.complete and other.complete and len(one.types) == len(other.types):
        return one, other
    return None


def have_same_leaves(first: Type | None, second: Type | None) -> bool:
    return bool(first and second and first.outline is not None and first.outline == second.outline)


def common(first: Type | None, second: Type | None) -> Type | None:
    """The type of a value that is either. The first names the fields."""
    if first is second or is_void(second):
        return first
    if is_void(first) or first == second:
        return second
    if first and second and first.name == second.name == "ARRAY":
        return array_of(common(first.element, second.element))
    if first and (structs := matched(first, second)):
        one, other = structs
        pairs = zip(one.fields or (), other.types, strict=True)
        struct = struct_of([StructField(name, common(own, theirs)) for (name, own), theirs in pairs])
        return struct if first is one else array_of(struct)
    if is_flat(first) or is_flat(second):
        return None if struct_in(first) or struct_in(second) else PLAIN
    return _names_only(first)


def _names_only(type_: Type | None) -> Type | None:
    if not type_ or type_.is_flat:
        return type_ and PLAIN
    if type_.fields is None:
        return array_of(_names_only(type_.element)) if type_.element else type_
    return struct_of(list(map(StructField, type_.names, map(_names_only, type_.types))), type_.complete)


def follow(type_: Type | None, path: Path) -> tuple[Path, Type | None]:
    """The path as the type spells it, and the type at its end."""
    spelled = []
    for name in path:
        struct = struct_in(type_)
        found = struct.find(name) if struct else None
        if struct and found is not None:
            name, type_ = struct.names[found], struct.types[found]
        else:
            type_ = None
        spelled.append(name)
    return tuple(spelled), type_


def leaves(type_: Type | None, above: Path = ()) -> Iterator[Path]:
    """A struct whose fields are not all known stands for the unknown ones."""
    struct = struct_in(type_)
    if not struct or not struct.complete or not struct.names:
        yield above
    if struct:
        for name, inner in zip(struct.names, struct.types, strict=True):
            yield from leaves(inner, (*above, name))
