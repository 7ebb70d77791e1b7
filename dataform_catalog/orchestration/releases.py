"""`sync.onRelease`: finds the repositories that have other commits than their last sync read."""

import json
import logging
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import chain

from dagster import DagsterInstance, RunRequest, RunsFilter

from dataform_catalog.dataform.repositories import Repositories
from dataform_catalog.dataform.snapshot import Snapshot
from dataform_catalog.errors import SyncError
from dataform_catalog.names import RepositoryName, digest
from dataform_catalog.orchestration.history import History, LastRuns
from dataform_catalog.orchestration.keys import SYNC_JOB
from dataform_catalog.wording import printable

Commits = Mapping[str, str | None]
"""By environment."""

MAX_LOOKS_PER_TICK = 250
"""Each costs a few calls, from the quota that the pipelines themselves need."""
_CONCURRENCY = 10
"""The size of the client's connection pool."""
_COMMITS_TAG = "dataform_catalog/commits"
_RELEASE_TAG = "dataform_catalog/release"


def tag_with_commits(instance: DagsterInstance, run_id: str, snapshot: Snapshot) -> None:
    if commits := {read.name: read.commit for read in snapshot.environments if read.commit}:
        instance.add_run_tags(run_id, {_COMMITS_TAG: json.dumps(commits)})


def look_in_turns(
    repositories: Repositories, keys: Sequence[str], after: str, deadline: float, log: logging.Logger
) -> dict[str, Commits]:
    """Starts behind the partition key `after`, and stops at `deadline`, a time of the monotonic clock.

    The result is in the order of the looks. One that failed or was late has no commits, so that the next
    turn starts behind it too.
    """
    turn = sorted(keys, key=lambda key: (key <= after, key))[:MAX_LOOKS_PER_TICK]
    pool = ThreadPoolExecutor(_CONCURRENCY)
    looks = {key: pool.submit(repositories.commits, RepositoryName.from_partition_key(key)) for key in turn}
    done, _ = wait(looks.values(), timeout=max(0.0, deadline - time.monotonic()))
    pool.shutdown(wait=False, cancel_futures=True)

    found: dict[str, Commits] = {key: {} for key, look in looks.items() if not look.cancelled()}
    problems = []
    for key in found:
        if looks[key] not in done:
            problems.append(f"{key}: Dataform did not answer in time.")
        elif error := looks[key].exception():
            # A library's own text may hold a secret.
            problems.append(
                f"{key}: {printable(error) if isinstance(error, SyncError) else type(error).__name__}"
            )
        else:
            found[key] = looks[key].result()
    if problems:
        log.warning(f"Releases not looked up: {len(problems)}. The interval still holds. {problems[0]}")
    return found


def request_for_release(history: History, last: LastRuns, commits: Commits) -> RunRequest | None:
    """Only one for these commits, even if its run fails before it reads them."""
    job, read = history.keys.name(SYNC_JOB), _last_read(history, last)
    if all(commit in (None, read.get(environment)) for environment, commit in commits.items()):
        return None
    release = digest(json.dumps([job, last.subject, commits], sort_keys=True))
    if history.instance.get_runs_count(RunsFilter(tags={_RELEASE_TAG: release})):
        return None
    # Hundreds of repositories that are merely due may be in the queue.
    tags = {_RELEASE_TAG: release, "dagster/priority": "1"}
    return RunRequest(f"release:{release}", job_name=job, partition_key=last.subject, tags=tags)


def _last_read(history: History, last: LastRuns) -> Commits:
    """A sync that failed before it read anything, as in an outage, does not make the old commits new."""
    newest = [last.whole.dagster_run] if last.whole else []
    syncs = history.recent_syncs(last.subject) if last.failed else []
    noted = (run.tags[_COMMITS_TAG] for run in chain(newest, syncs) if _COMMITS_TAG in run.tags)
    commits: Commits = json.loads(next(noted, "{}"))
    return commits
