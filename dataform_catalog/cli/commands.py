"""The commands, their flags and their exit codes."""

import sys
from pathlib import Path
from typing import Any

import click

from dataform_catalog.cli.options import FILE, config_option, override_options
from dataform_catalog.errors import InputError, SyncError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except SyncError as error:
            failure = click.ClickException(str(error))
            if isinstance(error, InputError):
                failure = click.UsageError(str(error))
            raise failure from None


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="dataform-catalog")
def main() -> None:
    """Publishes Dataform pipelines, with column lineage, to Blindata or to an embedded catalog."""


@main.command()
@click.argument("path", type=FILE, required=False)
@config_option
@click.option(
    "--repository", "repositories", metavar="GLOB", multiple=True, help="Sync only these. Repeatable."
)
@click.option("--report", type=FILE, metavar="FILE", help="Write the run report as JSON.")
@click.option("--dry-run", is_flag=True, help="Print every change and write none.")
@click.option("--fail-on", metavar="CODE,...", multiple=True, help="Warning codes that fail a repository.")
@click.option("--force-cleanup", is_flag=True, help="Make the removals that CLEANUP_REFUSED held back.")
@override_options
def sync(
    path: Path | None,
    config: Path | None,
    repositories: tuple[str, ...],
    report: Path | None,
    dry_run: bool,
    fail_on: tuple[str, ...],
    force_cleanup: bool,
    **overrides: Any,
) -> None:
    """Sync every repository, or the one folder or compiled graph at PATH.

    With PATH and no --config, it needs no account: it writes to the embedded catalog and infers
    columns from the SQL.
    """
    from dataform_catalog.cli.sync import run_sync, sync_config
    from dataform_catalog.sync.sweep import Options

    options = Options(repositories, dry_run, force_cleanup, single_input=path is not None)
    sys.exit(run_sync(sync_config(path, config, fail_on, overrides), options, report))


@main.command()
@config_option
def export(config: Path | None) -> None:
    """Print the catalog as sorted JSON."""
    from dataform_catalog.catalog.export import export
    from dataform_catalog.cli.console import print_json
    from dataform_catalog.cli.inputs import reading_catalog

    with reading_catalog(config) as catalog:
        print_json(export(catalog))
