"""The commands, their flags and their exit codes."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dataform_catalog.cli.options import (
    EXISTING,
    FILE,
    FORMULAS,
    config_option,
    formulas_option,
    gate_options,
    output_form,
    override_options,
    routines_option,
    source_options,
)
from dataform_catalog.cli.streams import safe_streams
from dataform_catalog.errors import InputError, SyncError
from dataform_catalog.wording import printable_lines

if TYPE_CHECKING:
    from dataform_catalog.config import EventKind, FormulaSetting


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            with safe_streams():
                return super().invoke(ctx)
        except SyncError as error:
            failure = click.UsageError if isinstance(error, InputError) else click.ClickException
            raise failure(printable_lines(error)) from None


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="dataform-catalog")
def main() -> None:
    """Publishes Dataform pipelines, with column lineage, to Blindata or to an embedded catalog."""


@main.command()
@click.argument("path", type=EXISTING, required=False)
@config_option
@click.option(
    "--repository", "repositories", metavar="GLOB", multiple=True, help="Sync only these. Repeatable."
)
@click.option("--report", type=FILE, metavar="FILE", help="Write the run report as JSON.")
@click.option("--dry-run", is_flag=True, help="Print every change and write none.")
@click.option("--fail-on", metavar="CODE,...", multiple=True, help="Warning codes that fail a repository.")
@click.option("--force-cleanup", is_flag=True, help="Make the removals that CLEANUP_REFUSED held back.")
@formulas_option
@routines_option
@override_options
def sync(
    path: Path | None,
    config: Path | None,
    repositories: tuple[str, ...],
    report: Path | None,
    dry_run: bool,
    fail_on: tuple[str, ...],
    force_cleanup: bool,
    formulas: "FormulaSetting | None",
    routines: bool,
    **overrides: Any,
) -> None:
    """Sync every repository, or the one folder or compiled graph at PATH.

    With PATH and no --config, it needs no account: it writes to the embedded catalog and infers
    columns from the SQL.
    """
    from dataform_catalog.cli.inputs import with_flags
    from dataform_catalog.cli.sync import run_sync, sync_config
    from dataform_catalog.publish.sweep import Options

    settings = with_flags(sync_config(path, config, fail_on, overrides), formulas, routines)
    run_sync(settings, Options(repositories, dry_run, force_cleanup), report, config)


@main.command()
@click.argument("run_id", required=False)
@config_option
@click.option("--dry-run", is_flag=True, help="Print every change and write none.")
@click.option("--list", "lists", is_flag=True, help="List the runs in the journal, newest first.")
def revert(run_id: str | None, config: Path | None, dry_run: bool, lists: bool) -> None:
    """Take back what a run changed: by default the newest run, from the command line or Dagster.

    What someone has changed since stays, and so do the Systems, entities, fields and routines that
    the run created.
    """
    from dataform_catalog.cli.inputs import reading_config
    from dataform_catalog.cli.revert import list_runs, revert_config, run_revert

    if lists and (run_id or dry_run):
        raise InputError("--list takes neither a RUN_ID nor --dry-run.")
    if lists:
        list_runs(reading_config(config))
    else:
        run_revert(revert_config(config, run_id), run_id, config, dry_run=dry_run)


@main.command()
@source_options
@click.option(
    "--format",
    "format_",
    type=click.Choice(["json", "openlineage"]),
    default="json",
    help="One JSON document, or OpenLineage events as JSON Lines.",
)
@click.option("--events", type=click.Choice(["job", "run"]), help="JobEvents (the default), or RunEvents.")
@click.option("--send", is_flag=True, help="Hand the events to the OpenLineage client's transport.")
def export(format_: str, events: "EventKind | None", send: bool, **source: Any) -> None:
    """Print the catalog as sorted JSON, or its lineage as OpenLineage events."""
    from dataform_catalog.cli.export import export_events, export_json
    from dataform_catalog.cli.source import Source

    if format_ == "openlineage":
        export_events(Source(**source), events, sends=send)
    elif events or send:
        raise click.UsageError("--events and --send need --format openlineage.")
    else:
        export_json(Source(**source))


@main.command()
@config_option
def doctor(config: Path | None) -> None:
    """Check the configuration, credentials and permissions. It only reads."""
    from dataform_catalog.cli.doctor import run_doctor

    sys.exit(run_doctor(config))


@main.command()
@click.argument("name", required=False)
@click.option("--policy-tag", metavar="TAG", help="Start from columns with this tag: name, id or glob.")
@click.option("--upstream", is_flag=True, help="Show what it depends on instead, with formulas.")
@click.option("--values-only", is_flag=True, help="Follow only what carries the value.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@source_options
def impact(
    name: str | None, policy_tag: str | None, upstream: bool, values_only: bool, as_json: bool, **source: Any
) -> None:
    """Show what depends on a table, a column or a nested field.

    NAME is project.dataset.table[.column[.field]], or a glob such as '*.email'.
    """
    from dataform_catalog.cli.impact import run_impact
    from dataform_catalog.cli.source import Source

    run_impact(
        Source(**source), name, policy_tag, upstream=upstream, values_only=values_only, as_json=as_json
    )


@main.command()
@click.argument("path", type=EXISTING, default=".")
@config_option
@gate_options
@override_options
def check(
    path: Path,
    config: Path | None,
    as_json: bool,
    github: bool,
    fail_on: tuple[str, ...],
    ignore: tuple[str, ...],
    with_catalog: bool,
    **overrides: Any,
) -> None:
    """Find SQL that is certain to fail, in the folder or compiled graph at PATH (default: this folder).

    It needs no account, and exits with 1 on an error.
    """
    from dataform_catalog.cli.check import parse_rules, run_check

    form, rules = output_form(json=as_json, github=github), parse_rules(fail_on, ignore)
    sys.exit(run_check(path, config, overrides, rules, form, with_catalog=with_catalog))


@main.command()
@click.argument("old")
@click.argument("new", default=".")
@config_option
@click.option("--markdown", is_flag=True, help="Print a pull-request comment.")
@gate_options
@click.option(
    "--formulas",
    type=FORMULAS,
    help="How to show changed logic. [default: masked with --markdown and --github, else full]",
)
@override_options
def diff(
    old: str,
    new: str,
    config: Path | None,
    markdown: bool,
    as_json: bool,
    github: bool,
    fail_on: tuple[str, ...],
    ignore: tuple[str, ...],
    with_catalog: bool,
    formulas: str | None,
    **overrides: Any,
) -> None:
    """Compare two versions of a project: what the change breaks, and what to rerun.

    OLD and NEW (default: this folder) are folders, compiled graphs or Git references. It needs no
    account, and exits with 1 on a break or a new error.
    """
    from dataform_catalog.cli.check import parse_rules
    from dataform_catalog.cli.diff import print_diff, read_diff

    form, rules = output_form(json=as_json, markdown=markdown, github=github), parse_rules(fail_on, ignore)
    formulas = formulas or ("masked" if markdown or github else "full")
    report = read_diff(old, new, config, overrides, rules, formulas, with_catalog=with_catalog)
    print_diff(report, form)
    sys.exit(int(report.blocks))


@main.command()
@source_options
@click.option("--output", type=FILE, metavar="FILE", default="catalog.html", help="[default: catalog.html]")
def explore(output: Path, **source: Any) -> None:
    """Write the catalog, or one project, as an HTML page that works offline."""
    from dataform_catalog.cli.explore import run_explore
    from dataform_catalog.cli.source import Source

    run_explore(Source(**source), output)


@main.command()
@config_option
def init(config: Path | None) -> None:
    """Write catalog.yaml, workspace.yaml and dagster.yaml, overwriting nothing."""
    from dataform_catalog.cli.init import run_init

    run_init(config)
