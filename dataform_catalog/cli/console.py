"""Data goes to standard output, and everything else to standard error."""

import json
import sys

from rich.console import Console
from rich.text import Text

from dataform_catalog.wording import printable


def console(*, stderr: bool = False) -> Console:
    # Names and descriptions are users' text, never markup.
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def text(*parts: object | tuple[object, str]) -> Text:
    """One line of plain or (value, style) parts, with no character left that a terminal would obey."""
    styled = (part if type(part) is tuple else (part, "") for part in parts)
    return Text.assemble(*((printable(value), style) for value, style in styled))


def print_json(data: object) -> None:
    json.dump(data, sys.stdout, indent=2)
    sys.stdout.write("\n")
