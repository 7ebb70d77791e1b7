"""What a person reads at the end of a sync."""

from dataclasses import replace

from rich.console import Console
from rich.padding import Padding
from rich.table import Table

from dataform_catalog.cli.console import text
from dataform_catalog.config import Config
from dataform_catalog.publish.report import RepositoryReport, RunReport
from dataform_catalog.wording import printable_lines

_STYLES = {"ok": "green", "warnings": "yellow", "failed": "red"}


def print_summary(console: Console, report: RunReport, config: Config) -> None:
    for repository in report.repositories:
        _print_repository(console, repository)
    for repository in report.gone:
        _print_repository(console, repository, " (gone)")
    # An interruption is the error of the run and of each repository that it cut short.
    is_said = any(repository.error == report.run.error for repository in report.repositories)
    _print_problems(console, replace(report.run, error=None) if is_said else report.run)
    failed = sum(repository.status == "failed" for repository in report.repositories)
    catalog = config.catalog_place
    done = f"{len(report.repositories) - failed} of {len(report.repositories)} repositories"
    ending = (
        f"Dry run of {done}; nothing was written to {catalog}."
        if report.dry_run
        else f"Synced {done} to {catalog}."
    )
    console.print(text((ending, f"bold {_STYLES[report.status]}")))


def _print_repository(console: Console, repository: RepositoryReport, note: str = "") -> None:
    console.print(
        text((f"{repository.name}{note}", "bold"), "  ", (repository.status, _STYLES[repository.status]))
    )
    if repository.environments:
        listed = (
            f"{read['name']} at {read['commit'][:8]}" if read["commit"] else read["name"]
            for read in repository.environments
        )
        console.print(text(f"  Environments: {', '.join(map(str, listed))}"))
    table = Table(box=None, header_style="dim", pad_edge=False)
    table.add_column()
    headings = ["created", "updated", "unchanged", "removed"]
    if any(counts.skipped for counts in repository.counts.values()):
        headings.append("skipped")
    for heading in headings:
        table.add_column(heading, justify="right")
    for layer, counts in repository.counts.items():
        if any(row := [getattr(counts, heading) for heading in headings]):
            table.add_row(layer.replace("_", " "), *(f"{count:,}" if count else "-" for count in row))
    if table.rows:
        console.print(Padding.indent(table, 2), soft_wrap=False)
    if (coverage := repository.coverage).actions:
        console.print(
            f"  Lineage of {coverage.actions} actions: {coverage.complete} complete, "
            f"{coverage.partial} partial, {coverage.not_analyzed} not analyzed"
        )
    _print_problems(console, repository)
    console.print()


def _print_problems(console: Console, repository: RepositoryReport) -> None:
    for code, samples in repository.warning_samples.items():
        count = repository.warning_counts[code]
        console.print(text("  ", (code, "yellow"), f" ({count})"))
        for warning in samples:
            # An action id repeats the repository, which the heading gives.
            subject = (
                warning.subject.split(":", 2)[-1]
                if warning.subject.startswith("dataform:")
                else warning.subject
            )
            console.print(text("    ", (subject, "cyan"), f"  {warning.text}"))
        if count > len(samples):
            console.print(f"    and {count - len(samples)} more; --report FILE lists all", style="dim")
    if repository.error:
        console.print(text("  ", ("Error: ", "red")).append(printable_lines(repository.error, "    ")))
