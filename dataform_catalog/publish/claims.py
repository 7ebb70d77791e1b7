"""What a repository builds and declares. Other repositories' runs read it to agree on owners."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

from dataform_catalog.errors import SyncError
from dataform_catalog.names import TableName
from dataform_catalog.project.pipeline import ActionInstance, Pipeline, Role
from dataform_catalog.publish.guard import Guard

FORMAT_VERSION = 1


class Rank(IntEnum):
    DECLARES = 0
    DISABLED = 1
    BUILDS = 2


@dataclass(frozen=True)
class Claims:
    environments: Mapping[str, Mapping[TableName, Rank]]
    unknown: frozenset[str] | None = frozenset()
    """Environments that may claim more than is listed. None when any may."""

    @classmethod
    def of(cls, pipeline: Pipeline, guard: Guard, previous: "Claims | None" = None) -> Self:
        """The claims of this read. An environment that it did not read whole keeps the previous ones."""
        earlier = previous.environments if previous else {}
        environments = {name: dict(earlier[name]) for name in guard.keeping(earlier)}
        for instance in pipeline.instances:
            if instance.role is not Role.NONE:
                environments.setdefault(instance.environment.name, {})[instance.entity] = _rank(instance)
        if not pipeline.snapshot.environments:
            return cls(environments, previous.unknown if previous else None)
        unknown = (name for name in guard.partial_environments if not (previous and previous._has(name)))
        return cls(environments, frozenset(unknown))

    def may_miss(self, environment: str) -> bool:
        return self.unknown is None or environment in self.unknown

    @property
    def are_whole(self) -> bool:
        return self.unknown == frozenset()

    def _has(self, environment: str) -> bool:
        return environment in self.environments and not self.may_miss(environment)

    def to_json(self) -> str:
        """Equal claims give equal text."""
        environments = {
            environment: {
                rank.name.lower(): sorted(name for name in ranks if ranks[name] is rank) for rank in Rank
            }
            for environment, ranks in self.environments.items()
        }
        unknown = None if self.unknown is None else sorted(self.unknown)
        stored = {"version": FORMAT_VERSION, "environments": environments, "unknown": unknown}
        return json.dumps(stored, sort_keys=True, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str) -> Self:
        stored = json.loads(text)
        if stored["version"] > FORMAT_VERSION:
            raise SyncError("These claims were stored by a newer dataform-catalog. Upgrade this one.")
        environments = {
            environment: {TableName(*name): rank for rank in Rank for name in names[rank.name.lower()]}
            for environment, names in stored["environments"].items()
        }
        return cls(environments, None if stored["unknown"] is None else frozenset(stored["unknown"]))


def _rank(instance: ActionInstance) -> Rank:
    if instance.role is Role.DECLARER:
        return Rank.DECLARES
    return Rank.DISABLED if instance.action.disabled else Rank.BUILDS
