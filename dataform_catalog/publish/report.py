"""The report of a sweep over many repositories, and its JSON form."""

import json
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from itertools import chain
from typing import Any, TextIO

from dataform_catalog.catalog.export import to_json
from dataform_catalog.catalog.protocol import Change
from dataform_catalog.dataform.snapshot import Kind
from dataform_catalog.diagnostics import Code, Diagnostic
from dataform_catalog.errors import InputError, SyncError
from dataform_catalog.project.model import Coverage
from dataform_catalog.project.pipeline import Pipeline
from dataform_catalog.publish.layers.routines import count_temp_routines
from dataform_catalog.publish.outcome import Collision, Counts, Layer
from dataform_catalog.publish.spool import Spool

logger = logging.getLogger(__name__)

SAMPLES_PER_CODE = 3


@dataclass
class RepositoryReport:
    name: str | None
    """None for what belongs to no repository, such as a warning about the listing."""
    error: str | None = None
    has_bad_input: bool = False
    environments: list[dict[str, str | None]] = field(default_factory=list)
    unit_tests: int = 0
    temp_routines: int = 0
    counts: dict[Layer, Counts] = field(default_factory=lambda: {layer: Counts() for layer in Layer})
    coverage: Coverage = field(default_factory=Coverage)
    warning_counts: dict[Code, int] = field(default_factory=dict)
    warning_samples: dict[Code, list[Diagnostic]] = field(default_factory=dict)

    @property
    def status(self) -> str:
        return "failed" if self.error else "warnings" if self.warning_counts else "ok"

    def fail(self, error: Exception) -> None:
        self.has_bad_input = isinstance(error, InputError)
        if isinstance(error, SyncError):
            self.error = str(error)
        else:
            logger.error("dataform-catalog has a fault, met in %s", self.name, exc_info=error)
            self.error = f"Unexpected {type(error).__name__}. Report it with the traceback above."

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """One repository's failure is its own."""
        try:
            yield
        except Exception as error:
            self.fail(error)

    def describe(self, pipeline: Pipeline) -> None:
        self.environments = [
            {
                "name": read.name,
                "commit": read.commit,
                "compiledAt": read.compiled_at.isoformat() if read.compiled_at else None,
            }
            for read in pipeline.snapshot.environments
        ]
        self.unit_tests = len(
            {instance.id for instance in pipeline.instances if instance.action.kind is Kind.UNIT_TEST}
        )
        self.temp_routines = count_temp_routines(pipeline)

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "status": self.status,
            "error": self.error,
            "environments": self.environments,
            "unitTests": self.unit_tests,
            "tempRoutines": self.temp_routines,
            "counts": {
                layer: {name: count for name, count in asdict(counts).items() if count or name != "skipped"}
                for layer, counts in self.counts.items()
            },
            "lineage": {
                "actions": self.coverage.actions,
                "complete": self.coverage.complete,
                "partial": self.coverage.partial,
                "notAnalyzed": self.coverage.not_analyzed,
            },
        }


@dataclass
class RunReport:
    run_id: str
    dry_run: bool
    run: RepositoryReport = field(default_factory=lambda: RepositoryReport(None))
    repositories: list[RepositoryReport] = field(default_factory=list)
    gone: list[RepositoryReport] = field(default_factory=list)
    collisions: dict[str, Collision] = field(default_factory=dict)
    systems: dict[str, tuple[str, bool]] = field(default_factory=dict)
    """For each project, its System and whether the run creates that."""
    changes: Spool[Change] = field(default_factory=Spool)
    unconfirmed: list[Change] = field(default_factory=list)
    warnings: Spool[tuple[str | None, Diagnostic]] = field(default_factory=Spool)

    @property
    def status(self) -> str:
        statuses = {part.status for part in (self.run, *self.repositories, *self.gone)}
        return next(status for status in ("failed", "warnings", "ok") if status in statuses)

    def add(self, name: str) -> RepositoryReport:
        self.repositories.append(RepositoryReport(name))
        return self.repositories[-1]

    def warn(self, repository: RepositoryReport, warnings: Iterable[Diagnostic]) -> None:
        for warning in sorted(set(warnings)):
            self.warnings.append((repository.name, warning))
            repository.warning_counts[warning.code] = repository.warning_counts.get(warning.code, 0) + 1
            samples = repository.warning_samples.setdefault(warning.code, [])
            if len(samples) < SAMPLES_PER_CODE:
                samples.append(warning)

    def write_json(self, file: TextIO) -> None:
        """Streams the lists, one item a line."""
        warnings = (
            {"code": warning.code, "repository": name, "subject": warning.subject, "message": warning.text}
            for name, warning in self.warnings
        )
        lists: dict[str, Iterator[dict[str, Any]]] = {
            "repositories": (repository.to_json() for repository in self.repositories),
            "goneRepositories": (repository.to_json() for repository in self.gone),
            "warnings": warnings,
            "targetCollisions": map(asdict, sorted(self.collisions.values())),
            "changes": chain(
                map(change_to_json, self.changes),
                (change_to_json(change) | {"confirmed": False} for change in self.unconfirmed),
            ),
        }
        head = {"status": self.status, "error": self.run.error, "dryRun": self.dry_run, "runId": self.run_id}
        file.write(json.dumps(head)[:-1])
        for key, items in lists.items():
            file.write(f',\n "{key}": [')
            for index, item in enumerate(items):
                file.write(f"{',' if index else ''}\n  {json.dumps(item)}")
            file.write("]")
        file.write("}\n")


def change_to_json(change: Change) -> dict[str, Any]:
    return {
        "operation": change.operation,
        "kind": change.subject.kind,
        "key": str(change.subject.key),
        "before": change.before and to_json(change.before),
        "after": change.after and to_json(change.after),
    }
