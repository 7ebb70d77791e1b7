"""Prints what a small catalog holds, for `make demo`."""

from collections import Counter
from contextlib import closing

from rich import box
from rich.table import Table

from dataform_catalog.catalog.backends import open_catalog
from dataform_catalog.catalog.export import export
from dataform_catalog.cli.console import console, text
from dataform_catalog.cli.inputs import reading_config


def print_contents() -> None:
    with closing(open_catalog(reading_config(None))) as catalog:
        exported = export(catalog)
    flows = Counter(tuple(flow["to"].values())[:3] for flow in exported["flows"])
    checks = Counter(
        tuple(link.values()) for check in exported["qualityChecks"] for link in check["entities"]
    )
    table = Table(
        "System", "Entity", "Type", "Fields", "Flows in", "Checks", box=box.SIMPLE_HEAD, pad_edge=False
    )
    for entity in exported["entities"]:
        key = (entity["system"], entity["schema"], entity["name"])
        counts = (len(entity["fields"]), flows[key], checks[key])
        cells = (key[0], f"{key[1]}.{key[2]}", entity["type"] or "", *(count or "" for count in counts))
        table.add_row(*map(text, cells))
    output = console()
    output.width = max(output.width, 110)
    output.print(table, soft_wrap=False)


if __name__ == "__main__":
    print_contents()
