"""The `sync` command."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dataform_catalog.cli.console import console
from dataform_catalog.cli.dry_run import print_changes
from dataform_catalog.cli.inputs import explicit_config, with_path
from dataform_catalog.cli.progress import ProgressBar
from dataform_catalog.cli.summary import print_summary
from dataform_catalog.config import Config, load_config, parse_code
from dataform_catalog.errors import InputError
from dataform_catalog.files import replacing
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
    try:
        codes = [parse_code(word.strip()) for listed in fail_on for word in listed.split(",") if word.strip()]
    except ValueError as error:
        raise InputError(f"--fail-on: {error}") from None
    return config.with_section("sync", fail_on=(*config.sync.fail_on, *codes))


def run_sync(config: Config, options: Options, report_path: Path | None) -> int:
    if report_path:
        _require_writable(report_path)
    messages = console(stderr=True)
    progress = ProgressBar(messages)
    with progress.shown(), _interrupted_by_sigterm():
        report = Sweep(config, options, progress).run()
    if report_path:
        with replacing(report_path) as file:
            report.write_json(file)
    if report.repositories and all(repository.has_bad_input for repository in report.repositories):
        raise InputError("\n".join(repository.error or "" for repository in report.repositories))
    if options.dry_run:
        print_changes(console(), report)
    print_summary(messages, report, config)
    return 1 if report.status == "failed" else 0


@contextmanager
def _interrupted_by_sigterm() -> Iterator[None]:
    """A scheduler's timeout must still leave the report of what was replaced."""
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def _require_writable(path: Path) -> None:
    """Before the run, since the report is the only record of what the run replaces."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        existed = path.exists()
        path.open("a").close()
        if not existed:
            path.unlink()
    except OSError as error:
        raise InputError(f"Cannot write the report to {path}: {error.strerror}. Name another file.") from None
