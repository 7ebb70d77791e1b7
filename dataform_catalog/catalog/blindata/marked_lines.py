"""Properties as marked lines at the end of a description, for a tenant whose flows hold none."""

import json
import re
from contextlib import suppress

from dataform_catalog.catalog.objects import Properties

MARK = "[dataform:v1]"

# An editor may change line breaks and the spaces around them.
_BREAK = r"(?:\n\n|\r\n\r\n|\r?\n)?"
_LINE = re.compile(rf'{_BREAK}^[ \t]*{re.escape(MARK)} ([^\s=]+)=(".*")[ \t]*(?=\r?$)', re.MULTILINE)


def with_lines(text: str | None, properties: Properties) -> str | None:
    lines = (
        f"{MARK} {name}={json.dumps(properties[name], ensure_ascii=False)}" for name in sorted(properties)
    )
    return "\n\n".join(filter(None, (text, "\n".join(lines)))) or None


def split_lines(description: str) -> tuple[str | None, dict[str, str]]:
    """The text around the lines, and their properties. A line that someone has spoilt is text."""
    properties = {}

    def take(line: re.Match[str]) -> str:
        with suppress(ValueError):
            properties[line[1]] = json.loads(line[2])
            return ""
        return line[0]

    return _LINE.sub(take, description) or None, properties
