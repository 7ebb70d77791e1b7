"""Prints findings as a compiler would."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from rich.cells import cell_len
from rich.text import Text

from dataform_catalog.cli.console import text
from dataform_catalog.insight.check.places import Line
from dataform_catalog.insight.check.report import Finding, grouped
from dataform_catalog.wording import printable

_STYLES = {"error": "bold red", "warning": "bold yellow"}
_CONTEXT = 80
"""Characters shown on each side of a mark: JavaScript can put a whole query on one line."""
_MAX_OF_A_KIND = 3
_MAX_WARNINGS_OF_A_CODE = 10


def finding_lines(blocking: list[Finding], warnings: list[Finding]) -> Iterator[Text]:
    """What blocks comes last, where a terminal leaves it in view."""
    counts: Counter[str] = Counter()
    for warning, also in grouped(warnings):
        counts[warning.diagnostic.code] += 1
        if counts[warning.diagnostic.code] <= _MAX_WARNINGS_OF_A_CODE:
            yield from _lines(warning, also)
    for code, count in counts.items():
        if (more := count - _MAX_WARNINGS_OF_A_CODE) > 0:
            yield from (text((f"And {more:,} more {code}; --json lists all.", "dim")), text())
    for finding, also in grouped(blocking):
        yield from _lines(finding, also)


def _lines(finding: Finding, also: str) -> Iterator[Text]:
    diagnostic, place, style = finding.diagnostic, finding.place, _STYLES[finding.severity]
    where = finding.location or diagnostic.subject or "the project"
    yield text(
        (f"{where}: ", "bold"), (f"{finding.severity} {diagnostic.code}", style), f": {diagnostic.message}"
    )
    if place.source:
        yield from _marked(place.source, style)
    if place.compiled and place.source:
        yield text((f"  JavaScript made it line {place.compiled.number} of the compiled SQL.", "dim"))
    elif place.compiled:
        why = "JavaScript generated this" if place.is_generated else "The file is not at hand"
        yield text((f"  {why}, so here is the compiled SQL of {diagnostic.subject}:", "dim"))
        yield from _marked(place.compiled, style)
    yield from (text(f"  {sentence}") for sentence in (diagnostic.remedy, also) if sentence)
    yield text()


def _marked(line: Line, style: str) -> Iterator[Text]:
    end = line.start + min(line.width, _CONTEXT)
    parts = line.text[: line.start], line.text[line.start : end], line.text[end:]
    before, marked, after = (printable(part.replace("\t", "    ")) for part in parts)
    before = f"…{before[-_CONTEXT:]}" if len(before) > _CONTEXT else before
    after = f"{after[:_CONTEXT]}…" if len(after) > _CONTEXT else after
    number = f"{line.number:>5}"
    yield text((f"{number} | ", "dim"), before, marked, after)
    yield text(
        (f"{' ' * len(number)} | ", "dim"), " " * cell_len(before), ("^" * max(cell_len(marked), 1), style)
    )


def caveat_lines(title: str, caveats: Iterable[tuple[str, str, str]]) -> Iterator[Text]:
    """Each is a kind, a subject and a message. Only the first few of a kind are shown."""
    kinds: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
    for kind, subject, message in caveats:
        kinds[kind].append((subject, message))
    if kinds:
        yield text((title, "bold yellow"))
        for kind, entries in kinds.items():
            yield text("  ", (kind, "yellow"), f" ({len(entries):,})")
            for subject, message in entries[:_MAX_OF_A_KIND]:
                yield text("    ", (subject, "cyan"), f"  {message}" if message else "")
            if (more := len(entries) - _MAX_OF_A_KIND) > 0:
                yield text((f"    and {more:,} more; --json lists all", "dim"))
        yield text()
