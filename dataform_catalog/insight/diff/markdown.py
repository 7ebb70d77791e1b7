"""A diff as a pull-request comment."""

import re
from collections import Counter
from collections.abc import Iterator

from dataform_catalog.insight.diff.breaks import Reader
from dataform_catalog.insight.diff.changes import Diff

# Five sections of this size fit GitHub's 65,536 characters.
_MAX_SECTION = 11_000
_MAX_TEXT = 300
_MAX_READERS = 10


def to_markdown(diff: Diff) -> str:
    breaks = [f"- {_code(name)}{''.join(_readers(readers))}" for name, readers in diff.breaks.items()]
    changed = [f"- {_code(name)}: {_code(how)}" for name, how in diff.changed.items()]
    caveats = [
        f"- {one.code} ({one.side}) {_code(one.subject)}: {_code(one.message)}" for one in diff.caveats
    ]
    codes = ", ".join(
        f"{code} {count:,}" for code, count in Counter(one.code for one in diff.caveats).items()
    )
    parts = [
        f"### Dataform lineage\n\n**{diff.verdict}**",
        f"Removed, but still needed:\n\n{_bounded(breaks)}" if breaks else "",
        _folded("Removed", [f"- {_code(name)}" for name in diff.removed]),
        _folded("Added", [f"- {_code(name)}" for name in diff.added]),
        _folded("Changed in lineage", changed),
        _folded("What could hide a change", caveats, codes),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _readers(readers: list[Reader]) -> Iterator[str]:
    for reader in readers[:_MAX_READERS]:
        place = " in ".join(map(_code, filter(None, (reader.file, reader.repository))))
        yield f"\n  - {_code(reader.name)} {reader.reason}{f' ({place})' if place else ''}"
    if len(readers) > _MAX_READERS:
        yield f"\n  - and {len(readers) - _MAX_READERS:,} more"


def _folded(title: str, items: list[str], counts: str = "") -> str:
    summary = f"<summary>{title} ({counts or f'{len(items):,}'})</summary>"
    return f"<details>{summary}\n\n{_bounded(items)}\n\n</details>" if items else ""


def _bounded(items: list[str]) -> str:
    size = 0
    for shown, item in enumerate(items):
        if (size := size + len(item.encode(errors="replace")) + 1) > _MAX_SECTION:
            return "\n".join([*items[:shown], f"- and {len(items) - shown:,} more; `--json` lists all"])
    return "\n".join(items)


def _code(text: str) -> str:
    """In a code span on one line, nothing is markup, a link or a mention."""
    line = " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text).split())
    if len(line) > _MAX_TEXT:
        line = f"{line[:_MAX_TEXT]}…"
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"
