"""What a step did, as Dagster metadata of bounded size."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import groupby, islice
from typing import Any

from dagster import DagsterLogManager, MetadataValue

from dataform_catalog.catalog.properties import MARKS
from dataform_catalog.catalog.protocol import Change
from dataform_catalog.diagnostics import Diagnostic
from dataform_catalog.project.pipeline import Pipeline
from dataform_catalog.publish.outcome import Counts
from dataform_catalog.publish.report import RepositoryReport, change_to_json
from dataform_catalog.wording import printable

Metadata = dict[str, Any]

SAMPLES = 20
"""How many warnings of one code, or items of a list, are shown."""
WARNING_CODES = "warning_codes"
_MESSAGE_LENGTH = 1_000
_PAGE_BYTES = 100_000


def describe_read(pipeline: Pipeline) -> Metadata:
    report = RepositoryReport(str(pipeline.repository))
    report.describe(pipeline)
    return {
        "repository": report.name,
        "environments": MetadataValue.json(report.environments),
        "actions": len({instance.id for instance in pipeline.instances}),
        "unit_tests": report.unit_tests,
        "temp_routines": report.temp_routines,
    }


def describe_counts(counts: Iterable[Counts]) -> Metadata:
    total = Counter(asdict(Counts()))
    for each in counts:
        total.update(asdict(each))
    return dict(total)


def describe_first(warnings: Iterable[Diagnostic]) -> str:
    """Where the UI shows only a line of text, one warning gives it a cause and a remedy."""
    first = min(warnings)
    return printable(f"{first.subject}: {first.text[:_MESSAGE_LENGTH]}")


def report_warnings(warnings: Iterable[Diagnostic], log: DagsterLogManager) -> Metadata:
    counts, samples = {}, []
    for code, group in groupby(sorted(set(warnings)), lambda warning: str(warning.code)):
        found = list(group)
        counts[code] = len(found)
        shown = [(warning.subject, warning.text[:_MESSAGE_LENGTH]) for warning in found[:SAMPLES]]
        samples += [{"code": code, "subject": subject, "message": message} for subject, message in shown]
        log.warning(printable(f"{code} ({len(found)}) {': '.join(shown[0])}"))
    if not counts:
        return {}
    return {
        "warning_count": sum(counts.values()),
        WARNING_CODES: MetadataValue.json(counts),
        "warnings": MetadataValue.json(samples),
    }


def report_replaced(changes: Sequence[Change], log: DagsterLogManager) -> Metadata:
    """What does not fit goes to the run's log, since a run may have no journal."""
    shown = (one for one in map(_difference, changes) if one["before"] or one["after"])
    differences = sorted(shown, key=lambda one: "description" not in one["before"])
    pages = list(_pages(differences))
    for page in islice(pages, 1, None):
        log.debug(f"Also replaced: {json.dumps(page)}")
    if not pages:
        return {}
    in_log = len(differences) - len(pages[0])
    return {"replaced": MetadataValue.json(pages[0]), **({"replaced_in_log": in_log} if in_log else {})}


def _difference(change: Change) -> Metadata:
    entry = change_to_json(change)
    before, after = _without_marks(entry["before"]), entry["after"] and _without_marks(entry["after"])
    if after is None:
        return entry | {"before": before}
    return entry | {"before": _unlike(before, after), "after": _unlike(after, before)}


def _without_marks(values: Metadata) -> Metadata:
    shown = {name: text for name, text in values.get("properties", {}).items() if name not in MARKS}
    return values | {"properties": shown} if "properties" in values else values


def _unlike(values: Metadata, others: Metadata) -> Metadata:
    return {
        key: _unlike(value, others[key]) if key == "properties" else value
        for key, value in values.items()
        if value != others.get(key)
    }


def _pages(entries: Iterable[Metadata]) -> Iterator[list[Metadata]]:
    page: list[Metadata] = []
    size = 0
    for entry in entries:
        length = len(json.dumps(entry))
        if page and size + length > _PAGE_BYTES:
            yield page
            page, size = [], 0
        page.append(entry)
        size += length
    if page:
        yield page
