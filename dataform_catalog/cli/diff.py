"""The `diff` command."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from rich.text import Text

from dataform_catalog.bigquery.sources import open_metadata
from dataform_catalog.catalog.backends import open_catalog
from dataform_catalog.cli.console import console, print_json, text
from dataform_catalog.cli.inputs import explicit_config, reading_config, with_path
from dataform_catalog.insight.diff.changes import Caveat, Diff, compare
from dataform_catalog.insight.diff.markdown import to_markdown
from dataform_catalog.insight.diff.versions import Sources, compile_version
from dataform_catalog.project.graph.from_catalog import read_graph
from dataform_catalog.publish.stored import Stored

_MAX_CAVEATS_OF_A_KIND = 3
_SIDES = {
    "old": "the old version",
    "new": "the new version",
    "both": "both versions",
    "catalog": "the catalog",
}


def read_diff(
    old: Path, new: Path, config_file: Path | None, overrides: dict[str, Any], *, with_catalog: bool
) -> Diff:
    config = explicit_config(config_file)
    old_config, new_config = (with_path(config, path, overrides) for path in (old, new))
    catalog_config = reading_config(config_file) if with_catalog else None
    sources = Sources(open_metadata(config))
    after = compile_version(new_config)
    before = compile_version(old_config, after.pipeline.repository)
    if catalog_config is None:
        return compare(before, after, sources)
    graph = read_graph(catalog_config)
    with closing(open_catalog(catalog_config)) as catalog:
        sources.stored = Stored(catalog, catalog_config).schemas
        return compare(before, after, sources, graph)


def print_diff(diff: Diff, *, as_json: bool, markdown: bool) -> None:
    if as_json:
        print_json(diff.to_json())
    elif markdown:
        sys.stdout.buffer.write(to_markdown(diff).encode(errors="replace"))
    else:
        output = console()
        for line in (*_change_lines(diff), *_caveat_lines(diff), *_break_lines(diff)):
            output.print(line)
        output.print(diff.verdict, style="bold red" if diff.breaks else "bold")


def _change_lines(diff: Diff) -> Iterator[Text]:
    lines = [
        *((name, text((f"+ {name}", "green"))) for name in diff.added),
        *((name, text((f"- {name}", "red"))) for name in diff.removed),
        *((name, text((f"~ {name}", "yellow"), (f"  {how}", "dim"))) for name, how in diff.changed.items()),
    ]
    yield from (line for _, line in sorted(lines, key=lambda pair: pair[0]))
    if lines:
        yield text()


def _caveat_lines(diff: Diff) -> Iterator[Text]:
    kinds: defaultdict[tuple[str, str], list[Caveat]] = defaultdict(list)
    for caveat in diff.caveats:
        kinds[caveat.code, caveat.side].append(caveat)
    if kinds:
        yield text(("What could hide a change", "bold yellow"))
        for (code, side), caveats in kinds.items():
            yield text("  ", (code, "yellow"), f" in {_SIDES[side]} ({len(caveats):,})")
            for caveat in caveats[:_MAX_CAVEATS_OF_A_KIND]:
                yield text("    ", (caveat.subject, "cyan"), f"  {caveat.message}")
            if (more := len(caveats) - _MAX_CAVEATS_OF_A_KIND) > 0:
                yield text((f"    and {more:,} more; --json lists all", "dim"))
        yield text()


def _break_lines(diff: Diff) -> Iterator[Text]:
    for name, readers in diff.breaks.items():
        yield text(("Break: ", "bold red"), (name, "bold"), " is removed, but")
        for reader in readers:
            place = " in ".join(filter(None, (reader.file, reader.repository)))
            yield text("  ", (reader.name, "cyan"), f" {reader.reason}", (f"  {place}", "dim"))
        yield text()
