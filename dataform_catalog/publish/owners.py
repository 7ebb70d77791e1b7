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
from dataform_catalog.publish.gone import Gone


def _strength(claim: tuple[Rank, RepositoryName]) -> tuple[Rank, bool, str]:
    rank, repository = claim
    return rank, not repository.is_local, str(repository)


@dataclass(frozen=True, slots=True)
class Claimants:
    ranks: frozenset[tuple[Rank, RepositoryName]]

    @property
    def owner(self) -> RepositoryName | None:
        return max(self.ranks, key=_strength)[1] if self.ranks else None

    @property
    def why_owner_wins(self) -> str:
        """For a table with several builders."""
        *_, second, first = sorted(map(_strength, self.ranks))
        if first[0] != second[0]:
            return "its action is enabled"
        return "it is hosted and not local" if first[1] != second[1] else "its resource name sorts last"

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
    gone: Gone
    read_claims: Callable[[RepositoryName], None] = lambda _: None
    """A chance to add to `claims` a repository that the catalog names."""

    def claimants(
        self, keys: Mapping[TableName, EntityKey], stored: Mapping[EntityKey, Entity], systems: SystemMap
    ) -> dict[EntityKey, Claimants]:
        for entity in stored.values():
            for name in (properties.REPOSITORY, properties.DECLARED_BY):
                for repository in properties.repositories(entity.properties, name):
                    self.read_claims(repository)
        keys = _with_aliases(keys, systems)
        ranks: dict[EntityKey, set[tuple[Rank, RepositoryName]]] = {key: set() for key in keys.values()}
        for repository, claims in self.claims.items():
            for key, rank in _ranks_of(repository, claims, keys):
                # In Dagster, claims outlive their repository until its partition is retired.
                if repository not in self.gone:
                    ranks[key].add((rank, repository))
        for key in ranks.keys() & stored.keys():
            ranks[key].update(self._stand_ins(stored[key]))
        return {key: Claimants(frozenset(found)) for key, found in ranks.items()}

    def is_configured(self, name: RepositoryName) -> bool:
        # An entry of `dataform.local` gives only an id, so it seems to select its former project too.
        has_moved = (
            name.is_local and name not in self.claims and any(read[1:] == name[1:] for read in self.claims)
        )
        return self.gone.config.dataform.selects(name) and not has_moved

    def _stand_ins(self, entity: Entity) -> Iterator[tuple[Rank, RepositoryName]]:
        """What the catalog remembers of claims that nobody has read."""
        environments = properties.split(entity.properties, properties.ENVIRONMENTS)
        for builder in properties.repositories(entity.properties, properties.REPOSITORY):
            claims = self.claims.get(builder)
            if (not claims or any(map(claims.may_miss, environments))) and builder not in self.gone:
                yield Rank.DISABLED if properties.DISABLED in entity.properties else Rank.BUILDS, builder
        for declarer in properties.repositories(entity.properties, properties.DECLARED_BY):
            claims = self.claims.get(declarer)
            if not (claims and claims.are_whole) and declarer not in self.gone:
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
