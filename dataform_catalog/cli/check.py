"""The `check` command."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from dataform_catalog.bigquery.sources import open_metadata
from dataform_catalog.catalog.backends import open_catalog
from dataform_catalog.cli.console import console, print_json
from dataform_catalog.cli.findings import caveat_lines, finding_lines
from dataform_catalog.cli.inputs import explicit_config, parse_codes, read_path, reading_config
from dataform_catalog.cli.lean import lean_process
from dataform_catalog.config import Config
from dataform_catalog.diagnostics import Diagnostic
from dataform_catalog.insight.check.findings import Rules, check, unknown_sources
from dataform_catalog.insight.check.places import ProjectFiles
from dataform_catalog.insight.check.report import Finding, locate
from dataform_catalog.insight.check.sources import Sources, pipeline_of
from dataform_catalog.publish.stored import Stored
from dataform_catalog.wording import counted


def parse_rules(fail_on: tuple[str, ...], ignore: tuple[str, ...]) -> Rules:
    return Rules(frozenset(parse_codes("--fail-on", fail_on)), frozenset(parse_codes("--ignore", ignore)))


@contextmanager
def open_sources(config: Config, catalog_config: Config | None) -> Iterator[Sources]:
    sources = Sources(open_metadata(config), config.capabilities.routine_lineage)
    if catalog_config is None:
        yield sources
        return
    with closing(open_catalog(catalog_config)) as catalog:
        sources.stored = Stored(catalog, catalog_config).schemas
        yield sources


@lean_process()
def run_check(
    path: Path,
    config_file: Path | None,
    overrides: dict[str, Any],
    rules: Rules,
    form: str,
    *,
    with_catalog: bool,
) -> int:
    config = explicit_config(config_file)
    with open_sources(config, reading_config(config_file) if with_catalog else None) as sources:
        (project,) = sources.analyze(pipeline_of(read_path(config, path, overrides), config, formulas=False))
    diagnostics, files = check(project, sources), ProjectFiles.of(path)
    findings, unchecked = locate(rules.findings(diagnostics), files), rules.unchecked(diagnostics)
    unknown = list(map(str, unknown_sources(project)))
    blocking = [finding for finding in findings if rules.blocks(finding.diagnostic)]
    warnings = [finding for finding in findings if not rules.blocks(finding.diagnostic)]
    if form == "json":
        gaps = [Finding(gap, files.place(gap)).to_json() for gap in unchecked]
        print_json({"findings": [one.to_json() for one in findings], "gaps": gaps, "unknownSources": unknown})
        return 1 if blocking else 0
    output = console()
    if form == "github":
        for finding in findings:
            output.print(finding.annotation(files))
    else:
        caveats = [(gap.code.value, gap.file or gap.subject, gap.message) for gap in unchecked]
        caveats += [("Sources whose columns are not known", name, "") for name in unknown]
        lines = caveat_lines("What could hide an error", caveats)
        for line in (*lines, *finding_lines(blocking, warnings)):
            output.print(line)
    actions = sum(not instance.action.disabled for instance in project.lineage)
    ignored = [one for one in diagnostics if one.code in rules.ignore]
    verdict = _verdict(findings, actions, ignored, is_whole=not (unchecked or unknown))
    console(stderr=form == "github").print(verdict, style="bold red" if blocking else "bold")
    return 1 if blocking else 0


def _verdict(findings: list[Finding], actions: int, ignored: list[Diagnostic], *, is_whole: bool) -> str:
    counts = Counter(finding.severity for finding in findings)
    found = " and ".join(counted(count, severity) for severity, count in sorted(counts.items()))
    more = f", {len(ignored):,} more ignored" if ignored else ""
    doubt = "" if is_whole else " Not everything could be checked."
    return f"{found or 'No errors'} found in {counted(actions, 'action')}{more}.{doubt}"
