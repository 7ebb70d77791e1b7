"""Data goes to standard output, and everything else to standard error."""

import json
import re
import sys

from rich.console import Console
from rich.text import Text

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def console(*, stderr: bool = False) -> Console:
    # Names and descriptions are users' text, never markup.
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def text(*parts: object | tuple[object, str]) -> Text:
    """Plain or (value, style) parts, with no character left that a terminal would obey."""
    styled = (part if type(part) is tuple else (part, "") for part in parts)
    return Text.assemble(
        *((_CONTROL.sub("\N{REPLACEMENT CHARACTER}", str(value)), style) for value, style in styled)
    )


def print_json(data: object) -> None:
    json.dump(data, sys.stdout, indent=2)
    sys.stdout.write("\n")
