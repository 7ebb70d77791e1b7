"""The `init` command."""

from importlib.resources import files
from pathlib import Path

import click

from dataform_catalog.config import CONFIG_VARIABLE, DEFAULT_CONFIG, config_path
from dataform_catalog.files import replacing


def run_init(config_file: Path | None) -> None:
    config = config_path(config_file)
    dagster_files = {name: config.parent / name for name in ("workspace.yaml", "dagster.yaml")}
    for template, path in {"catalog.yaml": config, **dagster_files}.items():
        _write_new(path, files("dataform_catalog").joinpath("templates", template).read_text("utf-8"))
    naming = (
        "" if config.name == DEFAULT_CONFIG.name else f"\nSet {CONFIG_VARIABLE} to {config.absolute()} first."
    )
    click.echo(
        f"\nName your repositories in {config}. Then, in its folder:\n"
        "  dataform-catalog doctor\n"
        "  dataform-catalog sync --dry-run\n"
        f'  DAGSTER_HOME="$PWD" dagster dev{naming}',
        err=True,
    )


def _write_new(path: Path, content: str) -> None:
    if path.exists() or path.is_symlink():
        click.echo(f"Kept {path}, which exists.", err=True)
        return
    with replacing(path, "Choose another folder.") as file:
        file.write(content)
    click.echo(f"Wrote {path}", err=True)
