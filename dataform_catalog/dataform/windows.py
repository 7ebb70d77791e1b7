"""The runs of some actions that `runtime` asks for: the last few that succeeded, or all of the last days."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from dataform_catalog.config import Runtime
from dataform_catalog.dataform.connection import Message, NotFoundError
from dataform_catalog.dataform.invocations import Invocations, compilation_id, invoked_at, selection
from dataform_catalog.dataform.snapshot import ActionKey, ActionRun, PastRun, Window
from dataform_catalog.errors import SyncError

MAX_INVOCATIONS_LISTED = 1000
MAX_INVOCATIONS_READ = 250
_DEFAULT_LOCATION = "US"
_BOUND = (
    f"Its window reaches past the newest {MAX_INVOCATIONS_LISTED:,} invocations, or past "
    f"{MAX_INVOCATIONS_READ} of its environment's. Lower runtime.lastRuns or runtime.days."
)


def read_windows(
    invocations: Invocations, actions: Collection[ActionKey], runtime: Runtime
) -> dict[ActionKey, Window]:
    search = _Search(invocations, actions, runtime)
    try:
        search.run()
    except SyncError as error:
        search.give_up(search.open, str(error))
    return {key: Window(tuple(runs), search.problems.get(key)) for key, runs in search.runs.items()}


class _Search:
    def __init__(self, invocations: Invocations, actions: Collection[ActionKey], runtime: Runtime) -> None:
        self.runs: dict[ActionKey, list[PastRun]] = {key: [] for key in actions}
        self.open = set(actions)
        """The actions whose window is not full yet."""
        self.problems: dict[ActionKey, str] = {}
        self._invocations = invocations
        self._runtime = runtime
        self._selected: dict[tuple[str, bytes], set[ActionKey]] = {}
        """Which of the actions a selection of tags or targets takes from a compilation."""

    def run(self) -> None:
        days, reads = self._runtime.days, defaultdict[str, int](int)
        start = datetime.now(UTC) - timedelta(days=days) if days else None
        for invocation in self._invocations.newest_first(MAX_INVOCATIONS_LISTED):
            if start and invoked_at(invocation) < start:
                return
            if environment := self._environment_to_read(invocation):
                reads[environment] += 1
                if reads[environment] > MAX_INVOCATIONS_READ:
                    self.give_up({key for key in self.open if key.environment == environment}, _BOUND)
                else:
                    self._read(invocation, environment)
            if not self.open:
                return
        if self._invocations.look.hides(MAX_INVOCATIONS_LISTED):
            self.give_up(self.open, _BOUND)

    def give_up(self, actions: set[ActionKey], problem: str) -> None:
        self.problems |= dict.fromkeys(actions, problem)
        self.open = self.open - actions

    def _environment_to_read(self, invocation: Message) -> str | None:
        """None where it cannot have run an open action, as hourly runs of one tag mostly cannot."""
        if self.open.isdisjoint(self._selected.get(_same_actions(invocation), self.open)):
            return None
        environment = self._invocations.environment_of(invocation)
        return environment if any(key.environment == environment for key in self.open) else None

    def _read(self, invocation: Message, environment: str) -> None:
        runs = self._invocations.action_runs(invocation, environment)
        wanted = {key: run for run in runs if (key := ActionKey(environment, run.target)) in self.open}
        if invocation.invocation_config.included_tags or invocation.invocation_config.included_targets:
            self._selected[_same_actions(invocation)] = set(wanted)
        for key, run in wanted.items():
            if self._counts(run):
                self.runs[key].append(PastRun(run.bigquery_job_id or "", self._location(invocation)))
                if not self._runtime.days and len(self.runs[key]) == self._runtime.last_runs:
                    self.open.remove(key)

    def _counts(self, run: ActionRun) -> bool:
        """A run that failed has still moved what its earlier statements did."""
        has_stopped = run.state in ("FAILED", "CANCELLED") and run.bigquery_job_id is not None
        return run.state == "SUCCEEDED" or (has_stopped and self._runtime.days is not None)

    def _location(self, invocation: Message) -> str:
        location = ""
        with suppress(NotFoundError):
            if id_ := compilation_id(invocation):
                location = self._invocations.compilations.get(id_).code_compilation_config.default_location
        return location or _DEFAULT_LOCATION


def _same_actions(invocation: Message) -> tuple[str, bytes]:
    return compilation_id(invocation) or invocation.name, selection(invocation)
