"""Wording that the commands share."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

# Controls, line separators, the marks that reorder text, and halves of a surrogate pair.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(value: object) -> str:
    """One line for a terminal or a log: what either would obey is shown as an escape, such as `\\n`."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), str(value))


def printable_lines(message: object, indent: str = "  ") -> str:
    """For an error of several lines. The later ones are indented, so none can pass for a message."""
    return f"\n{indent}".join(map(printable, str(message).split("\n")))


def nearest_name(name: str, names: Iterable[str]) -> str | None:
    """The column that was probably meant."""
    spelled = {other.lower(): other for other in names}
    return next((spelled[near] for near in get_close_matches(name.lower(), spelled, 1, 0.5)), None)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
