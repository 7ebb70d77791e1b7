"""BigQuery's functions and operators over constants, as far as they serve to build the text of SQL."""

import operator
import re
from collections.abc import Callable, Sequence
from datetime import date

from dataform_catalog.lineage.resolving.options import Constant, Spelled, Struct
from dataform_catalog.names import fold

_SPECIFIER = re.compile(r"%(0?\d{0,3})(?:\.\d+(?=f))?(.?)", re.DOTALL)
_FIRST_PLACE = {"OFFSET": 0, "SAFE_OFFSET": 0, "ORDINAL": 1, "SAFE_ORDINAL": 1}
_COMPARISONS: dict[str, Callable[..., bool]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_ARITHMETIC: dict[str, Callable[[int, int], int]] = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_OF_TEXTS: dict[tuple[str, int], Callable[..., Constant]] = {
    ("LOWER", 1): str.lower,
    ("UPPER", 1): str.upper,
    ("LENGTH", 1): len,
    ("DATE", 1): Spelled,
    ("STARTS_WITH", 2): str.startswith,
    ("ENDS_WITH", 2): str.endswith,
    **{("TRIM", count): str.strip for count in (1, 2)},
    **{("LTRIM", count): str.lstrip for count in (1, 2)},
    **{("RTRIM", count): str.rstrip for count in (1, 2)},
}
"""By name and number of arguments."""
NAMES = frozenset(
    {name for name, _ in _OF_TEXTS}
    | {"||", "CONCAT", "FORMAT", "REPLACE", "SPLIT", "SUBSTR", "SUBSTRING", "LEFT", "RIGHT", "NULLIF"}
    | {"ARRAY_TO_STRING", "ARRAY_CONCAT", "ARRAY_LENGTH", "FORMAT_DATE"}
)


class NotConstantError(Exception):
    """Or it is one that is not worked out here."""


def called(name: str, arguments: Sequence[Constant], limit: int) -> Constant:
    """Gives up before it would build a text of more than `limit` characters."""
    match name, arguments:
        case "FORMAT", [str(template), *values]:
            return _formatted(template, values)
        case "NULLIF", [first, second]:
            return None if operated("=", [first, second]) else first
        case _ if None in arguments:
            return None
        case "||" | "ARRAY_CONCAT", [tuple(), *_]:
            return tuple(element for array in arguments for element in elements(array))
        case "||" | "CONCAT", _:
            return "".join(map(text_of, arguments))
        case "REPLACE", [str(text), str(old), str(new)] if text.count(old) * len(new) <= limit:
            return text.replace(old, new) if old else text
        case "ARRAY_TO_STRING", [tuple(array), str(separator)] if len(array) * len(separator) <= limit:
            return separator.join(text_of(element) for element in array if element is not None)
        case "ARRAY_LENGTH", [tuple(array)]:
            return len(array)
        case "SPLIT", [str(text)]:
            return tuple(text.split(","))
        case "SPLIT", [str(text), str(separator)] if separator:
            return tuple(text.split(separator))
        case "SUBSTR" | "SUBSTRING", [str(text), int(start)]:
            return _starting_at(text, start)
        case "SUBSTR" | "SUBSTRING", [str(text), int(start), int(length)]:
            return _starting_at(text, start)[:length]
        case "LEFT", [str(text), int(length)]:
            return text[:length]
        case "RIGHT", [str(text), int(length)]:
            return text[max(len(text) - length, 0) :]
        case "FORMAT_DATE", [str(template), str(day)]:
            return _formatted_date(template, day)
        case _ if function := _OF_TEXTS.get((name, len(arguments))):
            return function(*map(text_of, arguments))
    raise NotConstantError


def operated(name: str, operands: Sequence[Constant]) -> Constant:
    match name, operands:
        case "IS NULL" | "IS NOT NULL", [one]:
            return (one is None) == (name == "IS NULL")
        case "OR", _ if True in operands:
            return True
        case "AND", _ if False in operands:
            return False
        case "IN", [one, *others]:
            return operated("OR", [operated("=", [one, other]) for other in others])
        case _ if None in operands and name in (*_COMPARISONS, "AND", "OR", "NOT"):
            return None
        case "AND" | "OR", _:
            return name == "AND"
        case _, [int(a), int(b)] if name in _ARITHMETIC and abs(a) + abs(b) < 2**63:
            return _ARITHMETIC[name](a, b)
        case "NOT", [bool(one)]:
            return not one
        case _, [left, right] if name in _COMPARISONS and type(left) is type(right) in (str, int, bool):
            return _COMPARISONS[name](left, right)
    raise NotConstantError


def text_of(constant: Constant) -> str:
    """As CAST gives it."""
    if not isinstance(constant, str | int):
        raise NotConstantError
    return str(constant).lower() if isinstance(constant, bool) else str(constant)


def sort_key(constant: Constant) -> tuple[int, str]:
    return (constant, "") if isinstance(constant, int) else (0, text_of(constant))


def elements(constant: Constant) -> tuple[Constant, ...]:
    if not isinstance(constant, tuple | None):
        raise NotConstantError
    return constant or ()


def element(array: Constant, keyword: str, index: Constant) -> Constant:
    """Past the end there is NULL, or an error, after which nothing runs."""
    if keyword not in _FIRST_PLACE or not isinstance(index, int):
        raise NotConstantError
    return dict(enumerate(elements(array), _FIRST_PLACE[keyword])).get(index)


def field(struct: Constant, *path: str) -> Constant:
    for name in map(fold, path):
        if not isinstance(struct, Struct) or name not in struct.names:
            raise NotConstantError
        struct = struct.values[struct.names.index(name)]
    return struct


def _starting_at(text: str, start: int) -> str:
    """Positions count from 1, and negative ones from the end."""
    return text[start - 1 :] if start > 0 else text[start:]


def _formatted(template: str, values: Sequence[Constant]) -> str | None:
    letters = [letter for _, letter in _SPECIFIER.findall(template) if letter != "%"]
    if len(letters) > len(values) or not set(letters) <= set("sdiftT"):
        raise NotConstantError
    if any(value is None and letter not in "tT" for letter, value in zip(letters, values, strict=False)):
        return None
    remaining = iter(values)

    def filled(specifier: re.Match[str]) -> str:
        width, letter = specifier.groups()
        if letter == "%":
            return "%"
        value = next(remaining)
        text = _literal(value) if letter == "T" or value is None else text_of(value)
        return text.rjust(int(width or 0), "0" if width[:1] == "0" else " ")

    return _SPECIFIER.sub(filled, template)


def _formatted_date(template: str, day: str) -> str:
    if not set(_SPECIFIER.findall(template)) <= {("", letter) for letter in "YymdF"}:
        raise NotConstantError
    try:
        return date.fromisoformat(day).strftime(template)
    except ValueError:
        raise NotConstantError from None


def _literal(constant: Constant) -> str:
    if isinstance(constant, tuple):
        return f"[{', '.join(map(_literal, constant))}]"
    if isinstance(constant, Struct):
        return f"STRUCT({', '.join(map(_literal, constant.values))})"
    if isinstance(constant, str):
        return '"' + constant.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n") + '"'
    return "NULL" if constant is None else text_of(constant)
