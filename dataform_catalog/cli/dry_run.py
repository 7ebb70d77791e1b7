"""What a dry run prints: first what deserves a second look, then every change."""

import json
from collections.abc import Iterator
from typing import Any

from rich.console import Console

from dataform_catalog.catalog.protocol import Change
from dataform_catalog.cli.console import text
from dataform_catalog.publish.report import RunReport, change_to_json
from dataform_catalog.publish.spool import Spool

_STYLES = {"create": "green", "update": "yellow", "remove": "red"}


def print_dry_run(console: Console, report: RunReport) -> None:
    console.print("Systems", style="bold")
    for project, (system, is_new) in sorted(report.systems.items()):
        console.print(
            text(f"  {project} -> {system} ", ("(new)", "green") if is_new else ("(existing)", "dim"))
        )

    console.print("\nDescriptions that would be replaced", style="bold")
    replaced = False
    for key, before, after in _replaced_descriptions(report):
        replaced = True
        removed, added = text((f"    - {_show(before)}", "red")), text((f"    + {_show(after)}", "green"))
        console.print(text(f"  {key}"), removed, added, sep="\n")
    if not replaced:
        console.print("  none")

    console.print()
    print_changes(console, report.changes)


def print_changes(console: Console, changes: Spool[Change] | list[Change]) -> None:
    console.print(f"Changes ({len(changes)})", style="bold")
    for shown in map(change_to_json, changes):
        operation = shown["operation"]
        heading = text("  ", (operation, _STYLES[operation]), f" {shown['kind']} {shown['key']}")
        console.print(heading, *(text((f"      {line}", "dim")) for line in _differences(shown)), sep="\n")
    console.print()


def _replaced_descriptions(report: RunReport) -> Iterator[tuple[object, str, str | None]]:
    for change in report.changes:
        before, after = (getattr(side, "description", None) for side in (change.before, change.after))
        if change.operation == "update" and before and before != after:
            yield change.subject.key, before, after


def _differences(change: dict[str, Any]) -> list[str]:
    before, after = _flatten(change["before"]), _flatten(change["after"])
    if change["operation"] != "update":
        return [
            f"{name}: {_show(value)}" for name, value in (before | after).items() if value not in (None, [])
        ]
    return [
        f"{name}: {_show(before.get(name))} -> {_show(after.get(name))}"
        for name in before | after
        if before.get(name) != after.get(name)
    ]


def _flatten(stored: dict[str, Any] | None) -> dict[str, Any]:
    attributes = dict(stored or {})
    properties = attributes.pop("properties", {})
    return attributes | dict(properties)


def _show(value: object) -> str:
    return "none" if value is None else json.dumps(value, ensure_ascii=False)
