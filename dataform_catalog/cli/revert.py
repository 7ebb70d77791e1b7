"""The `revert` command."""

import shlex
from collections import Counter
from contextlib import suppress
from pathlib import Path

from rich.console import Console

from dataform_catalog.cli.console import console, text
from dataform_catalog.cli.dry_run import print_changes
from dataform_catalog.cli.inputs import explicit_config, reading_config
from dataform_catalog.cli.stopping import stoppable
from dataform_catalog.config import Config
from dataform_catalog.diagnostics import Code
from dataform_catalog.errors import InputError, SyncError
from dataform_catalog.publish.journal.runs import NoRunError, Run, all_runs, explained, find_run, newest_run
from dataform_catalog.publish.revert import Revert

_PLURALS = {"system": "Systems", "entity": "entities", "qualitySuite": "quality suites"}
_SINGULARS = {"system": "System", "qualitySuite": "quality suite"}


def revert_command(run_id: str, config_file: Path | None) -> str:
    """To paste into a shell. Without the run's own `--config`, it would look at another catalog."""
    flags = ["--config", str(config_file)] if config_file else []
    return shlex.join(["dataform-catalog", "revert", run_id, *flags])


def revert_config(config_file: Path | None, run_id: str | None) -> Config:
    """`sync PATH` ignores a catalog.yaml that is not named, so its runs are of another catalog or journal."""
    config, unconfigured = reading_config(config_file), explicit_config(None)
    if config_file:
        return config
    with explained("read", config):
        configured_run, unconfigured_run = _found(config, run_id), _found(unconfigured, run_id)
        if configured_run is None:
            return unconfigured if unconfigured_run else config
        if run_id is not None:
            return config
        # Whoever names neither a run nor a configuration means the run that they have just made.
        candidates = filter(None, (newest_run(config), unconfigured_run))
        newest = max(candidates, key=lambda run: run.began, default=configured_run)
        if newest.id == configured_run.id or (header := newest.header()) is None:
            return config
    if newest == unconfigured_run:
        place, remedy = unconfigured.catalog_place, "Name the one to take back."
    else:
        place, remedy = header.catalog, "Name the one to take back, and for the first its --config too."
    raise InputError(
        f"The newest run is {newest.id}, which changed {place}. "
        f"The configuration's newest is {configured_run.id}, which changed {config.catalog_place}. {remedy}"
    )


def _found(config: Config, run_id: str | None) -> Run | None:
    with suppress(NoRunError):
        return find_run(config, run_id)
    return None


def list_runs(config: Config) -> None:
    output, is_empty = console(), True
    with explained("read", config):
        for run in all_runs(config):
            try:
                summary = _summary(run) if run.is_of(config) else None
            except SyncError as error:
                summary = str(error)
            if summary:
                is_empty = False
                output.print(text((run.id, "bold"), f"  {run.began:%Y-%m-%d %H:%M:%S} UTC  {summary}"))
    if is_empty:
        console(stderr=True).print(text(f"The journal at {config.journal.path} has no run of this catalog."))


def _summary(run: Run) -> str:
    counts, header = Counter(change.operation for change in run.changes()), run.header()
    listed = ", ".join(f"{counts[verb]:,} {verb}d" for verb in ("create", "update", "remove"))
    return f"{listed}  (reverts {header.reverts})" if header and header.reverts else listed


def run_revert(config: Config, run_id: str | None, config_file: Path | None, *, dry_run: bool) -> None:
    revert, failure = Revert(config, run_id, dry_run=dry_run), None
    with stoppable() as stopping:
        try:
            stopping.run(revert.run)
        except SyncError as error:
            failure = error
    if dry_run and not stopping.was_stopped:
        print_changes(console(), revert.changes)
    for kept in revert.undoing.kept:
        console().print(text(("Kept ", "yellow"), f"{kept.kind} {kept.key}: {kept.why}"))
    is_refused = any(warning.code is not Code.JOURNAL_UNAVAILABLE for warning in revert.outcome.warnings)
    is_whole = not (failure or stopping.was_stopped or is_refused)
    _print_summary(console(stderr=True), revert, config, config_file, is_whole=is_whole)
    if failure:
        raise failure
    if revert.is_incomplete:
        raise SyncError(
            "That run went on after its journal had failed. What it changed from then on is not taken back."
        )
    stopping.exit(0 if is_whole else 1)


def _counted_kind(count: int, kind: str) -> str:
    if count == 1:
        return f"1 {_SINGULARS.get(kind, kind)}"
    return f"{count:,} {_PLURALS.get(kind, f'{kind}s')}"


def _print_summary(
    messages: Console, revert: Revert, config: Config, config_file: Path | None, *, is_whole: bool
) -> None:
    for warning in revert.outcome.warnings:
        messages.print(text((warning.code, "yellow"), " ", (warning.subject, "cyan"), f"  {warning.text}"))
    if created := revert.undoing.created:
        listed = ", ".join(_counted_kind(count, kind) for kind, count in sorted(created.items()))
        messages.print(text(f"Created by that run, and staying: {listed}."))
    counts, run_id = revert.outcome.counts, revert.reverted.id
    done = (
        f"{counts.updated:,} updated, {counts.created:,} put back, {counts.removed:,} removed, "
        f"{len(revert.undoing.kept):,} kept as changed since"
    )
    if revert.journal is None:
        ending = f"Dry run of reverting {run_id}: {done}. Nothing was written to {config.catalog_place}."
    elif is_whole and revert.is_incomplete:
        ending = f"Reverted only part of {run_id}: {done}."
    elif is_whole:
        ending = f"Reverted {run_id} in {config.catalog_place}: {done}."
    else:
        ending = (
            f"Reverted only part of {run_id}: {done}. `{revert_command(run_id, config_file)}` does the rest."
        )
    messages.print(text((ending, "bold green" if is_whole and not revert.is_incomplete else "bold red")))
    if revert.journal and revert.journal.has_changes:
        messages.print(text(f"This is run {revert.journal.run_id}."))
