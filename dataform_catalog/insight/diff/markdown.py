"""A diff as a pull-request comment: what blocks the merge, then the plan, then the detail."""

import re
from collections import Counter
from collections.abc import Iterator

from dataform_catalog.insight.check.report import Finding, grouped
from dataform_catalog.insight.diff.breaks import Reader
from dataform_catalog.insight.diff.logic import LogicChange
from dataform_catalog.insight.diff.plan import RunPlan
from dataform_catalog.insight.diff.report import DiffReport
from dataform_catalog.wording import counted, printable

# A comment has at most twelve lists, and GitHub takes 65,536 characters.
_MAX_SECTION = 5_000
_MAX_TEXT = 300
_MAX_READERS = 10


def to_markdown(report: DiffReport) -> str:
    diff = report.diff
    blocking = [
        *_findings(report.blocking),
        *(f"- {_code(name)} is removed, but{''.join(_readers(one))}" for name, one in diff.breaks.items()),
    ]
    renames = [
        f"- {_code(one.before)} to {_code(one.after)}{f' ({one.tables:,} tables)' if one.tables else ''}"
        for one in report.renames
    ]
    caveats = [
        f"- {one.code} ({one.side}) {_code(one.subject)}: {_code(one.message)}" for one in diff.caveats
    ]
    codes = ", ".join(
        f"{code} {count:,}" for code, count in Counter(one.code for one in diff.caveats).items()
    )
    parts = [
        f"### Dataform lineage\n\n**{report.verdict}**",
        f"#### What blocks the merge\n\n{_bounded(blocking)}" if blocking else "",
        *_plan(diff.plan),
        _folded("New warnings", list(_findings(report.warnings))),
        _folded("Changed in logic", [_logic(change, report.compared(change)) for change in diff.logic]),
        _folded("Renamed", renames),
        _folded("Removed", [f"- {_code(name)}" for name in diff.removed]),
        _folded("Added", [f"- {_code(name)}" for name in diff.added]),
        _folded(
            "Changed in lineage", [f"- {_code(name)}: {_code(how)}" for name, how in diff.changed.items()]
        ),
        _folded("Source columns that could not be checked", [f"- {_code(name)}" for name in diff.unchecked]),
        _folded("What could hide a change", caveats, codes),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _findings(findings: list[Finding]) -> Iterator[str]:
    for finding, also in grouped(findings):
        diagnostic = finding.diagnostic
        place = _code(finding.location or diagnostic.subject or "the project")
        # Without a line, a file of JavaScript does not tell which of its actions is meant.
        action = (
            f", for {_code(diagnostic.subject)}" if finding.place.is_generated and not finding.line else ""
        )
        yield f"- **{diagnostic.code}** in {place}{action}: {_code(diagnostic.text)} {also}".rstrip()


def _plan(plan: RunPlan) -> Iterator[str]:
    if not (plan.rerun or plan.commands):
        return
    refreshed = f", {len(plan.full_refresh):,} of them with a full refresh" if plan.full_refresh else ""
    yield f"#### Plan\n\nAfter the merge, rerun {counted(len(plan.rerun), 'table')}{refreshed}."
    yield _bounded([_block("sh", [printable(command)]) for command in plan.commands])
    yield _bounded([f"- {_code(name)} {obstacle}" for name, obstacle in plan.obstacles.items()])
    marks = dict.fromkeys(plan.full_refresh, " (full refresh)")
    yield _folded("To rerun", [f"- {_code(name)}{marks.get(name, '')}" for name in plan.rerun])


def _logic(change: LogicChange, compared: list[str]) -> str:
    lines = list(map(printable, compared))
    title = f"{_code(str(change.node))}{'' if change.node.column else ': its filters, joins or grouping'}"
    return f"{title}\n{_block('diff', lines)}\n" if lines else f"{title}\n"


def _block(language: str, lines: list[str]) -> str:
    body = "\n".join(lines)
    fence = _fence(body, 3)
    return f"{fence}{language}\n{body}\n{fence}"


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
    line = printable(" ".join(text.split()))
    if len(line) > _MAX_TEXT:
        line = f"{line[:_MAX_TEXT]}…"
    fence = _fence(line, 1)
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"


def _fence(text: str, shortest: int) -> str:
    return "`" * max(shortest, 1 + max(map(len, re.findall("`+", text)), default=0))
