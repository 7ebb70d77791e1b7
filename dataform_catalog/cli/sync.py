"""The `sync` command."""

from pathlib import Path
from typing import Any

from dataform_catalog.cli.console import console, text
from dataform_catalog.cli.dry_run import print_dry_run
from dataform_catalog.cli.inputs import explicit_config, parse_codes, with_path
from dataform_catalog.cli.lean import lean_process
from dataform_catalog.cli.progress import ProgressBar
from dataform_catalog.cli.revert import revert_command
from dataform_catalog.cli.stopping import stoppable
from dataform_catalog.cli.summary import print_summary
from dataform_catalog.config import Config, load_config
from dataform_catalog.errors import InputError, SyncError
from dataform_catalog.files import replacing
from dataform_catalog.insight.openlineage.after_sync import Sender
from dataform_catalog.publish.sweep import Options, Sweep


def sync_config(
    path: Path | None, config_file: Path | None, fail_on: tuple[str, ...], overrides: dict[str, Any]
) -> Config:
    if path:
        config = with_path(explicit_config(config_file), path, overrides)
    elif any(overrides.values()):
        raise InputError(
            "Compilation overrides need a PATH. For configured folders, set them in dataform.local."
        )
    else:
        config = load_config(config_file)
    if not (config.dataform.projects or config.dataform.local):
        raise InputError("The configuration names no repository. Set dataform.projects or dataform.local.")
    codes = parse_codes("--fail-on", fail_on)
    return config.with_section("sync", fail_on=(*config.sync.fail_on, *codes))


def run_sync(config: Config, options: Options, report_path: Path | None, config_file: Path | None) -> None:
    if report_path:
        _require_writable(report_path)
    messages = console(stderr=True)
    progress = ProgressBar(messages)
    sweep = Sweep(config, options, progress, on_synced=Sender().send)
    report, unwritten = sweep.report, None
    with stoppable() as stopping:
        with progress.shown(), lean_process():
            stopping.run(sweep.run)
        if stopping.was_stopped:
            sweep.mark_interrupted()
        try:
            if report_path:
                with replacing(report_path) as file:
                    report.write_json(file)
        except SyncError as error:
            unwritten = error
    if report.repositories and all(repository.has_bad_input for repository in report.repositories):
        raise InputError("\n".join(repository.error or "" for repository in report.repositories))
    if options.dry_run and not stopping.was_stopped:
        print_dry_run(console(), report)
    print_summary(messages, report, config)
    if sweep.journal and sweep.journal.has_changes:
        messages.print(text((f"`{revert_command(report.run_id, config_file)}` takes this run back.", "dim")))
    if unwritten:
        raise unwritten
    stopping.exit(1 if report.status == "failed" else 0)


def _require_writable(path: Path) -> None:
    """Before the run, so that a mistyped path does not cost its report."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        existed = path.exists()
        path.open("a").close()
        if not existed:
            path.unlink()
    except OSError as error:
        raise InputError(f"Cannot write the report to {path}: {error.strerror}. Name another file.") from None
