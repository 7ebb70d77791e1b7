"""Which repository owns an entity that several build or declare."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from dataform_catalog.catalog import properties
from dataform_catalog.catalog.objects import Entity, EntityKey
from dataform_catalog.catalog.systems import SystemMap
from dataform_catalog.names import NO_PROJECT, RepositoryName, TableName, environment_order
from dataform_catalog.project.pipeline import repository_entity
from dataform_catalog.publish.claims import Claims, Rank


@dataclass(frozen=True)
class Claimants:
    ranks: frozenset[tuple[Rank, RepositoryName]]

    @property
    def owner(self) -> RepositoryName | None:
        best = max(
            self.ranks, key=lambda claim: (claim[0], not claim[1].is_local, str(claim[1])), default=None
        )
        return best[1] if best else None

    @property
    def builders(self) -> set[RepositoryName]:
        return {repository for rank, repository in self.ranks if rank is not Rank.DECLARES}

    @property
    def declarers(self) -> set[RepositoryName]:
        return {repository for rank, repository in self.ranks if rank is Rank.DECLARES}


@dataclass(frozen=True)
class Owners:
    claims: Mapping[RepositoryName, Claims]
    """The latest read of each repository that has one."""
    is_gone: Callable[[RepositoryName], bool]
    read_claims: Callable[[RepositoryName], None] = lambda _: None
    """A chance to add to `claims` a repository that the catalog names."""

    def claimants(
        self, keys: Mapping[TableName, EntityKey], stored: Mapping[EntityKey, Entity], systems: SystemMap
    ) -> dict[EntityKey, Claimants]:
        for entity in stored.values():
            for name in (properties.REPOSITORY, properties.DECLARED_BY):
                for repository in named_repositories(entity, name):
                    self.read_claims(repository)
        keys = _with_aliases(keys, systems)
        ranks: dict[EntityKey, set[tuple[Rank, RepositoryName]]] = {key: set() for key in keys.values()}
        for repository, claims in self.claims.items():
            for key, rank in _ranks_of(repository, claims, keys):
                # In Dagster, claims outlive their repository until its partition is retired.
                if not self.is_gone(repository):
                    ranks[key].add((rank, repository))
        for key in ranks.keys() & stored.keys():
            ranks[key].update(self._stand_ins(stored[key]))
        return {key: Claimants(frozenset(found)) for key, found in ranks.items()}

    def _stand_ins(self, entity: Entity) -> Iterator[tuple[Rank, RepositoryName]]:
        """What the catalog remembers of claims that nobody has read."""
        environments = properties.split(entity.properties, properties.ENVIRONMENTS)
        for builder in named_repositories(entity, properties.REPOSITORY):
            claims = self.claims.get(builder)
            if (not claims or any(map(claims.may_miss, environments))) and not self.is_gone(builder):
                yield Rank.DISABLED if properties.DISABLED in entity.properties else Rank.BUILDS, builder
        for declarer in named_repositories(entity, properties.DECLARED_BY):
            claims = self.claims.get(declarer)
            if not (claims and claims.are_whole) and not self.is_gone(declarer):
                yield Rank.DECLARES, declarer


def _ranks_of(
    repository: RepositoryName, claims: Claims, keys: Mapping[TableName, EntityKey]
) -> Iterator[tuple[EntityKey, Rank]]:
    """A builder is enabled or disabled as in its winning environment, which is what the catalog shows."""
    built: dict[EntityKey, Rank] = {}
    environments = (claims.environments[name] for name in sorted(claims.environments, key=environment_order))
    for claimed in (*environments, {repository_entity(repository): Rank.BUILDS}):
        for name in sorted(claimed.keys() & keys.keys()):
            if claimed[name] is Rank.DECLARES:
                yield keys[name], Rank.DECLARES
            else:
                built.setdefault(keys[name], claimed[name])
    yield from built.items()


def named_repositories(entity: Entity, name: str) -> Iterator[RepositoryName]:
    for resource_name in properties.split(entity.properties, name):
        try:
            yield RepositoryName.parse(resource_name)
        except ValueError:
            continue  # Stewards can edit properties.


def _with_aliases(keys: Mapping[TableName, EntityKey], systems: SystemMap) -> dict[TableName, EntityKey]:
    """Projects that share a System name the same entities, and so does BigQuery's spelling."""
    candidates = {NO_PROJECT, *systems.settings.project_systems, *(name.project for name in keys)}
    for system in systems.stored.values():
        candidates |= properties.split(system.properties, properties.PROJECT_ID) | {system.name}
    projects = defaultdict(list)
    for project in candidates:
        projects[systems.name(project)].append(project)
    aliases = {
        TableName(project, key.schema, key.name): key
        for key in keys.values()
        for project in projects[key.system]
    }
    return aliases | dict(keys)
