"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

FILE = click.Path(path_type=Path)
EXISTING = click.Path(path_type=Path, exists=True)
FORMULAS = click.Choice(["none", "masked", "full"])

config_option = click.option(
    "--config",
    type=FILE,
    metavar="FILE",
    help="The configuration. [default: $DATAFORM_CATALOG_CONFIG, else ./catalog.yaml]",
)

_TEXT_OVERRIDES = (
    "default-database",
    "default-schema",
    "default-location",
    "assertion-schema",
    "database-suffix",
    "schema-suffix",
    "table-prefix",
)


def override_options(command: Command) -> Command:
    """The Dataform CLI's own flags. The command takes them as `**overrides`."""
    passed_on = "Passed to `dataform compile` for a folder."
    return _with_options(
        command,
        *(click.option(f"--{name}", help=passed_on) for name in _TEXT_OVERRIDES),
        click.option("--vars", metavar="A=1,B=2", multiple=True, callback=_parse_vars, help=passed_on),
        click.option("--disable-assertions", is_flag=True, help=passed_on),
    )


formulas_option = click.option(
    "--formulas",
    type=FORMULAS,
    help="How much of columns' SQL to keep. [default: capabilities.formulas; masked with no configuration]",
)
routines_option = click.option(
    "--routines", is_flag=True, help="Trace through the routines that actions call."
)


def source_options(command: Command) -> Command:
    """What a question is asked of. The command takes them as `**source`, for `Source`."""
    project = click.option(
        "--project",
        type=EXISTING,
        metavar="PATH",
        help="A folder or compiled graph, in place of the catalog.",
    )
    return _with_options(command, config_option, project, formulas_option, routines_option, override_options)


def gate_options(command: Command) -> Command:
    """Those that `check` and `diff` share."""
    return _with_options(
        command,
        click.option("--json", "as_json", is_flag=True, help="Print JSON."),
        click.option("--github", is_flag=True, help="Print annotations for GitHub Actions."),
        click.option("--fail-on", metavar="CODE,...", multiple=True, help="Warnings that also exit with 1."),
        click.option("--ignore", metavar="CODE,...", multiple=True, help="Findings to leave out."),
        click.option("--with-catalog", is_flag=True, help="Also use what the catalog knows."),
    )


def output_form(**flags: bool) -> str:
    chosen = [name for name, is_given in flags.items() if is_given] or ["text"]
    if len(chosen) > 1:
        raise click.UsageError(f"Give either --{chosen[0]} or --{chosen[1]}.")
    return chosen[0]


def _with_options(command: Command, *options: Callable[[Command], Command]) -> Command:
    """`--help` lists them in this order."""
    for option in reversed(options):
        command = option(command)
    return command


def _parse_vars(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs = [pair.partition("=") for listed in given for pair in listed.split(",")]
    if not all(name and equals for name, equals, _ in pairs):
        raise click.BadParameter("write it as name=value,name=value")
    return {name: value for name, _, value in pairs}
