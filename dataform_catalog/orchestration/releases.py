"""`sync.onRelease`: finds the repositories that have other commits than their last sync read."""

import json
from collections.abc import Mapping

from dagster import DagsterInstance

from dataform_catalog.dataform.snapshot import Snapshot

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
