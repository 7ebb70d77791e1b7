"""Builds text from constants as Python would. Each function gives None when the text is not known."""

import inspect
import re
import string
import textwrap
from collections.abc import Callable, Mapping, Sequence

from dataform_catalog.lineage.notebooks.python_values import DICT, LIST, Constant, Imported, State, Value

_PLAIN_METHODS = frozenset({"lower", "upper", "strip", "lstrip", "rstrip", "removeprefix", "removesuffix"})
_FUNCTIONS: dict[str, Callable[[str], str]] = {
    "textwrap.dedent": textwrap.dedent,
    "inspect.cleandoc": inspect.cleandoc,
}
_CONVERSIONS: dict[str, Callable[[object], str]] = {"s": str, "r": repr, "a": ascii}
_PERCENT_FIELD = re.compile(r"%(?:\((\w*)\))?([-+ #0]*\d{0,3}(?:\.\d{1,3})?[a-z%])|%")


class Text:
    """Gives up on text past `max_length` before building it, since a few lines can ask for gigabytes."""

    def __init__(self, state: State, max_length: int) -> None:
        self._state = state
        self._max_length = max_length

    def concatenate(self, pieces: Sequence[Value], separator: str = "") -> str | None:
        texts = [piece for piece in pieces if isinstance(piece, str)]
        length = sum(map(len, texts)) + len(separator) * (len(texts) - 1)
        return separator.join(texts) if len(texts) == len(pieces) and length <= self._max_length else None

    def field(self, value: Value, conversion: str | None, spec: Value) -> str | None:
        if not isinstance(value, Constant) or not isinstance(spec, str) or re.search(r"\d{4}", spec):
            return None
        try:
            return format(_CONVERSIONS[conversion](value) if conversion else value, spec)
        except (KeyError, TypeError, ValueError, OverflowError):
            return None

    def format(self, template: str, values: Mapping[Constant, Value]) -> str | None:
        """`values` holds the positional ones by index."""
        pieces: list[Value] = []
        position = 0
        try:
            for literal, name, spec, conversion in string.Formatter().parse(template):
                pieces.append(literal)
                if name is not None:
                    key = position if not name else int(name) if name.isdecimal() else name
                    position += not name
                    pieces.append(self.field(values[key], conversion, spec))
        except (KeyError, ValueError):
            return None
        return self.concatenate(pieces)

    def percent(self, template: str, operand: Value) -> str | None:
        named = self._state.parts(operand, DICT) or {}
        positional = iter((self._state.parts(operand, LIST) or {0: operand}).values())
        pieces: list[Value] = []
        end = 0
        try:
            for field in _PERCENT_FIELD.finditer(template):
                name, spec = field.groups()
                value = "%" if spec == "%" else next(positional) if name is None else named[name]
                if spec is None or not isinstance(value, Constant):
                    return None
                pieces += [template[end : field.start()], value if spec == "%" else f"%{spec}" % value]
                end = field.end()
        except (KeyError, StopIteration, TypeError, ValueError, OverflowError):
            return None
        return self.concatenate([*pieces, template[end:]])

    def method(self, text: str, name: str, arguments: Mapping[Constant, Value]) -> str | None:
        match name, list(arguments.values()):
            case "format", _:
                return self.format(text, arguments)
            case "format_map", [mapping]:
                return self.format(text, self._state.parts(mapping, DICT) or {})
            case "join", [listed] if (items := self._state.items(listed)) is not None:
                return self.concatenate(items, text)
            case "replace", [str(old), str(new)] if old:
                return self.concatenate(text.split(old), new)
            case _, ([] | [str()]) as given if name in _PLAIN_METHODS:
                try:
                    return str(getattr(text, name)(*given))
                except TypeError:
                    return None
        return None

    def function(self, function: Imported, arguments: Mapping[Constant, Value]) -> str | None:
        match list(arguments.values()):
            case [value] if function.path == "str":
                return self.field(value, "s", "")
            case [str(text)] if function.path in _FUNCTIONS:
                return _FUNCTIONS[function.path](text)
        return None


def field_names(template: str) -> list[str]:
    """Those that `str.format` would fill in."""
    try:
        return [name for _, name, _, _ in string.Formatter().parse(template) if name]
    except ValueError:
        return []
