"""What a layer decides."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field

from dataform_catalog.catalog import oversize, properties
from dataform_catalog.catalog.objects import CatalogObject, Field, Flow
from dataform_catalog.catalog.protocol import Change
from dataform_catalog.diagnostics import Code, Diagnostic


def table_of(subject: CatalogObject) -> Hashable:
    """Groups a field with its entity, and a column flow with its table flow."""
    match subject:
        case Field():
            return subject.key.entity
        case Flow():
            return subject.properties.get(properties.ACTION_ID), subject.source.entity, subject.target.entity
    return subject.key


@dataclass
class Plan:
    counted: type = object
    """The kind that the report counts. Others, such as suites for checks, are only means."""
    stages: defaultdict[int, list[Change]] = field(default_factory=lambda: defaultdict(list))
    """A stage is applied after those with a lower number, so an interrupted run leaves no orphan.
    What depends on a refused change waits for the next run."""
    unchanged: int = 0
    skipped: int = 0
    warnings: list[Diagnostic] = field(default_factory=list)
    missing_parents: dict[str, str] = field(default_factory=dict)
    """For a layer that has yet to write something that this one needs, one such object."""

    @property
    def size(self) -> int:
        return sum(map(len, self.stages.values()))

    def put(
        self,
        stored: CatalogObject | None,
        desired: CatalogObject,
        stage: int = 0,
        *,
        is_skipped: bool = False,
    ) -> None:
        desired = oversize.fit(stored, desired)
        if stored is not desired and stored != desired:
            self.stages[stage].append(Change(stored, desired))
        elif is_skipped:
            self.skipped += 1
        else:
            self.unchanged += 1

    def remove(self, stored: CatalogObject, stage: int = 0) -> None:
        self.stages[stage].append(Change(stored, None))

    def warn(self, code: Code, subject: object, message: str, remedy: str = "") -> None:
        self.warnings.append(Diagnostic(code, message, remedy, subject=str(subject)))

    def lacks(self, layer: str, parent: object) -> None:
        self.missing_parents.setdefault(layer, str(parent))
