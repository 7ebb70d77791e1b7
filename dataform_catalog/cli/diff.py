"""The `diff` command."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from rich.text import Text

from dataform_catalog.cli.check import open_sources
from dataform_catalog.cli.console import console, print_json, text
from dataform_catalog.cli.findings import caveat_lines, finding_lines
from dataform_catalog.cli.inputs import explicit_config, read_path, reading_config
from dataform_catalog.cli.lean import lean_process
from dataform_catalog.config import Config
from dataform_catalog.dataform.snapshot import Snapshot
from dataform_catalog.diagnostics import Code
from dataform_catalog.errors import InputError, SyncError
from dataform_catalog.files import scratch_folder
from dataform_catalog.insight.check.findings import Rules
from dataform_catalog.insight.diff.caveats import NOT_COMPARED, Caveat
from dataform_catalog.insight.diff.compare import compare
from dataform_catalog.insight.diff.markdown import to_markdown
from dataform_catalog.insight.diff.plan import RunPlan
from dataform_catalog.insight.diff.report import DiffReport
from dataform_catalog.insight.diff.sides import Side, find_side
from dataform_catalog.project.graph.from_catalog import read_graph

_COLOURS = {"-": "red", "+": "green", " ": "dim"}
_SIDES = {
    "old": "the old version",
    "new": "the new version",
    "both": "both versions",
    "catalog": "the catalog",
}


@lean_process()
def read_diff(
    old: str,
    new: str,
    config_file: Path | None,
    overrides: dict[str, Any],
    rules: Rules,
    formulas: str,
    *,
    with_catalog: bool,
) -> DiffReport:
    config = explicit_config(config_file)
    catalog_config = reading_config(config_file) if with_catalog else None
    with (
        scratch_folder() as scratch,
        open_sources(config, catalog_config) as sources,
    ):
        earlier, later = find_side(old, new, scratch / "old"), find_side(new, old, scratch / "new")
        after = _read(later, config, overrides)
        nothing = replace(after, environments=(), warnings=())
        before = nothing if earlier.absence else _read(earlier, config, overrides)
        diff = compare(before, after, config, sources, read_graph(catalog_config) if catalog_config else None)
        if earlier.absence:
            diff.caveats.insert(0, Caveat("old", NOT_COMPARED, old, earlier.absence))
        return DiffReport(diff, rules, later.files, formulas)


def _read(side: Side, config: Config, overrides: dict[str, Any]) -> Snapshot:
    if side.absence:
        raise InputError(side.absence)
    try:
        return read_path(config, side.path, overrides)
    except SyncError as error:
        # The copy of a commit is gone by the time that the user reads this.
        raise type(error)(str(error).replace(str(side.path), side.given)) from None


def print_diff(report: DiffReport, form: str) -> None:
    if form == "json":
        print_json(report.to_json())
    elif form == "markdown":
        sys.stdout.buffer.write(to_markdown(report).encode(errors="replace"))
    else:
        output = console()
        for line in report.annotations() if form == "github" else _lines(report):
            output.print(line)
        console(stderr=form == "github").print(report.verdict, style="bold red" if report.blocks else "bold")


def _lines(report: DiffReport) -> Iterator[Text]:
    diff = report.diff
    yield from _change_lines(report)
    yield from _logic_lines(report)
    yield from _plan_lines(diff.plan)
    caveats = [
        (f"{one.code} in {_SIDES[one.side]}", one.subject, one.message)
        for one in diff.caveats
        if not (report.blocking and one.side == "new" and one.code == Code.COMPILATION_ERRORS)
    ]
    caveats += [("Newly read from sources whose columns are not known", name, "") for name in diff.unchecked]
    yield from caveat_lines("What could hide a change", caveats)
    yield from finding_lines(report.blocking, report.warnings)
    for name, readers in diff.breaks.items():
        yield text(("Break: ", "bold red"), (name, "bold"), " is removed, but")
        for reader in readers:
            place = " in ".join(filter(None, (reader.file, reader.repository)))
            yield text("  ", (reader.name, "cyan"), f" {reader.reason}", (f"  {place}", "dim"))
        yield text()


def _change_lines(report: DiffReport) -> Iterator[Text]:
    diff = report.diff
    lines = [
        *((name, text((f"+ {name}", "green"))) for name in diff.added),
        *((name, text((f"- {name}", "red"))) for name in diff.removed),
        *((name, text((f"~ {name}", "yellow"), (f"  {how}", "dim"))) for name, how in diff.changed.items()),
    ]
    for before, after, tables in report.renames:
        count = f", for {tables:,} tables" if tables else ""
        yield text((f"> {before}", "cyan"), " is renamed to ", (after, "cyan"), count)
    yield from (line for _, line in sorted(lines, key=lambda pair: pair[0]))
    if lines or report.renames:
        yield text()


def _logic_lines(report: DiffReport) -> Iterator[Text]:
    for change in report.diff.logic:
        what = "has another formula" if change.node.column else "has other filters, joins or grouping"
        yield text(("Logic: ", "bold yellow"), (change.node, "bold"), f" {what}")
        yield from (text((f"  {line}", _COLOURS[line[0]])) for line in report.compared(change))
        yield text()


def _plan_lines(plan: RunPlan) -> Iterator[Text]:
    if plan.rerun or plan.commands:
        yield text(("To rerun", "bold"))
        notes = dict.fromkeys(plan.full_refresh, "needs a full refresh") | plan.obstacles
        for name in plan.rerun:
            yield text("  ", (name, "cyan"), f" {notes[name]}" if name in notes else "")
        yield from (text(f"  $ {command}") for command in plan.commands)
        yield text()
