"""What recent invocations did, at a cost that does not grow with the history."""

from collections import defaultdict
from contextlib import suppress

from dataform_catalog.dataform.compilation import Reading
from dataform_catalog.dataform.connection import NotFoundError
from dataform_catalog.dataform.invocations import RECENT_INVOCATIONS, Invocations, selection
from dataform_catalog.dataform.snapshot import ActionRun, Kind
from dataform_catalog.diagnostics import Code
from dataform_catalog.errors import SyncError
from dataform_catalog.wording import counted

NEWEST_INVOCATIONS = 10
"""Of each environment, these are read whatever they ran."""
MAX_INVOCATIONS_READ = 20
"""Up to this, so is the newest of each other selection, lest hourly runs of a tag hide the nightly one."""


def recent_runs(invocations: Invocations, reading: Reading) -> tuple[ActionRun, ...]:
    """Newest invocation first. All or nothing: with the newest missing, an older would pass for the last."""
    subject = str(invocations.compilations.repository)
    try:
        runs, is_cut = _read(invocations, [environment.name for environment in reading.environments])
    except SyncError as error:
        message = f"Its runs were not read, so those in the catalog stay. {error}"
        reading.warn(Code.RUN_METADATA_UNAVAILABLE, subject, message)
        return ()
    if is_cut and (unseen := _count_without_a_run(reading, runs)):
        reading.warn(
            Code.RUN_METADATA_UNAVAILABLE,
            subject,
            f"The bounded look at its newest invocations found no run of {counted(unseen, 'action')}.",
            "They keep the run that is stored. Sync soon after they run to record it.",
        )
    return tuple(runs)


def _read(invocations: Invocations, environments: list[str]) -> tuple[list[ActionRun], bool]:
    """The runs, and whether a bound left out invocations that may have run other actions."""
    runs: list[ActionRun] = []
    read: dict[str, list[bytes]] = defaultdict(list)
    is_cut = False
    for invocation in invocations.newest_first():
        asked = selection(invocation)
        wanting = {name for name in environments if _is_worth_reading(asked, read[name])}
        is_cut |= any(asked not in read[name] for name in environments if name not in wanting)
        with suppress(NotFoundError):  # It expired, or was deleted, after it was listed.
            if wanting and (environment := invocations.environment_of(invocation)) and environment in wanting:
                read[environment].append(asked)
                runs += invocations.action_runs(invocation, environment)
    return runs, is_cut or invocations.look.hides(RECENT_INVOCATIONS)


def _is_worth_reading(asked: bytes, read: list[bytes]) -> bool:
    return len(read) < NEWEST_INVOCATIONS or (len(read) < MAX_INVOCATIONS_READ and asked not in read)


def _count_without_a_run(reading: Reading, runs: list[ActionRun]) -> int:
    """An action counts once, and only if it ran in none of its environments."""
    ran = {(run.environment, run.target) for run in runs}
    has_run: dict[object, bool] = defaultdict(bool)
    for environment in reading.environments:
        for action in environment.actions:
            if not action.disabled and action.kind not in (Kind.DECLARATION, Kind.UNIT_TEST):
                has_run[action.canonical_target] |= (environment.name, action.target) in ran
    return list(has_run.values()).count(False)
