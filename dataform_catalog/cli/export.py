"""The `export` command."""

import sys

from dataform_catalog.catalog.export import export
from dataform_catalog.cli.console import console, print_json, text
from dataform_catalog.cli.source import Source
from dataform_catalog.config import EventKind
from dataform_catalog.wording import counted


def export_json(source: Source) -> None:
    with source.catalog() as catalog:
        print_json(export(catalog))


def export_events(source: Source, kind: EventKind | None, *, sends: bool) -> None:
    # Only its users wait for the OpenLineage client to be imported.
    from dataform_catalog.insight.openlineage.events import events_of, to_line
    from dataform_catalog.insight.openlineage.sending import send

    config = source.config
    events = events_of(source.graph(), kind or config.open_lineage.events, config.capabilities.formulas)
    if sends:
        console(stderr=True).print(text(f"Sent {counted(send(events), 'event')}."))
    else:
        sys.stdout.writelines(f"{to_line(event)}\n" for event in events)
