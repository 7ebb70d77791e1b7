"""What can hide a difference or a break."""

from collections.abc import Iterator
from typing import NamedTuple

from dataform_catalog.diagnostics import UNREAD_CODE, Code, Diagnostic
from dataform_catalog.insight.check.findings import unknown_sources
from dataform_catalog.insight.diff.breaks import Name
from dataform_catalog.insight.diff.other_readers import OtherReaders
from dataform_catalog.insight.diff.removals import Removals
from dataform_catalog.names import FieldName
from dataform_catalog.project.model import Project

NOT_COMPARED = "NOT_COMPARED"
_HIDE_BREAKS = UNREAD_CODE | {
    NOT_COMPARED,
    Code.COMPILATION_ERRORS,
    Code.ACTION_NOT_SUPPORTED,
    Code.METADATA_UNAVAILABLE,
}


class Caveat(NamedTuple):
    side: str
    """old, new, both or catalog."""
    code: str
    subject: str
    message: str

    @property
    def can_hide_a_break(self) -> bool:
        is_new_doubt = self.side == "new" and self.code == Code.UNRESOLVED_COLUMN
        return self.code in _HIDE_BREAKS or self.side == "catalog" or is_new_doubt


def project_caveats(old: Project, new: Project, removals: Removals) -> list[Caveat]:
    before, after = dict.fromkeys(_unread(old)), dict.fromkeys(_unread(new))
    caveats = [
        *(Caveat("new", *one) for one in after if one not in before),
        *(Caveat("old", *one) for one in before if one not in after),
        *(Caveat("both", *one) for one in after if one in before),
    ]
    for table, columns in sorted(removals.unsure.items()):
        unseen = f"the columns {', '.join(columns)}" if columns else "this table"
        message = f"The new version was not read well enough to tell whether it still has {unseen}."
        caveats.append(Caveat("new", NOT_COMPARED, str(table), message))
    return sorted(caveats, key=lambda one: (one.code != Code.COMPILATION_ERRORS, one.code != NOT_COMPARED))


def doubted_names(introduced: list[Diagnostic], told: list[Caveat]) -> list[Caveat]:
    """What would be a new error, if `check` could be certain of it."""
    doubted = (one for one in introduced if one.code is Code.UNRESOLVED_COLUMN)
    caveats = (Caveat("new", one.code, one.file or one.subject, one.message) for one in doubted)
    return [caveat for caveat in caveats if caveat not in told]


def unchecked_columns(old: Project, new: Project) -> list[str]:
    """Those that only the new version reads, of sources that may not have them."""
    sources = set(unknown_sources(new))

    def read(project: Project) -> dict[FieldName, FieldName]:
        names = (name for lineage in project.lineage.values() for name in lineage.trace.field_reads)
        return {name.folded: name for name in names if name.table in sources}

    before = read(old)
    return sorted(str(name) for key, name in read(new).items() if key not in before)


def catalog_caveats(others: OtherReaders, removed: list[Name]) -> Iterator[Caveat]:
    if not others.knows_the_project:
        message = "It holds no table that the old version builds. Check --config and the overrides."
        yield Caveat("catalog", NOT_COMPARED, "The catalog", message)
    for gap in others.gaps(removed):
        message = f"{gap.message} ({', '.join(gap.at)})" if gap.at else gap.message
        yield Caveat("catalog", gap.code, gap.file or gap.subject, message)


def _unread(project: Project) -> Iterator[tuple[str, str, str]]:
    for error in project.compilation_errors:
        yield Code.COMPILATION_ERRORS, error.file or "the project", error.message
    gaps: list[tuple[str, Diagnostic]] = [
        (instance.action.file_path or str(instance.action.target), gap)
        for instance, lineage in project.lineage.items()
        for gap in lineage.trace.gaps
        if not (gap.code is Code.UNRESOLVED_COLUMN and lineage.trace.errors)
    ]
    gaps += [(one.subject, one) for one in project.pipeline.snapshot.warnings]
    yield from sorted(
        (one.code, at, one.message) for at, one in gaps if one.code is not Code.COMPILATION_ERRORS
    )
