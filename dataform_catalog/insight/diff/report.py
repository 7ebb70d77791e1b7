"""A diff under the user's rules: what blocks the merge, the verdict, and the forms for programs."""

from collections.abc import Iterator
from difflib import unified_diff
from typing import Any

from dataform_catalog.diagnostics import Code
from dataform_catalog.insight.check.findings import ERRORS, Rules
from dataform_catalog.insight.check.places import ProjectFiles
from dataform_catalog.insight.check.report import annotation, locate
from dataform_catalog.insight.diff.compare import Diff
from dataform_catalog.insight.diff.logic import LogicChange
from dataform_catalog.insight.diff.renames import summarized
from dataform_catalog.lineage.formula import Formula
from dataform_catalog.wording import counted

_MASKED = "  -- What differs is a literal, which is masked."
_UNSEEN = "  -- What differs is the columns that these names mean, or lies past the end of this text."


class DiffReport:
    def __init__(self, diff: Diff, rules: Rules, files: ProjectFiles, formulas: str) -> None:
        self.diff = diff
        self.renames = summarized(diff.renamed.items())
        findings = locate(rules.findings(diff.introduced), files)
        self.blocking = [one for one in findings if rules.blocks(one.diagnostic)]
        self.warnings = [one for one in findings if not rules.blocks(one.diagnostic)]
        self._earlier_errors = sum(one.code in ERRORS for one in rules.findings(diff.inherited))
        self._ignored_errors = sum(one.code in ERRORS & rules.ignore for one in diff.introduced)
        self._files, self._formulas = files, formulas

    @property
    def blocks(self) -> bool:
        return bool(self.diff.breaks or self.blocking)

    @property
    def verdict(self) -> str:
        diff = self.diff
        counts = {
            "renamed": len(self.renames),
            "added": len(diff.added),
            "removed": len(diff.removed),
            "changed": len({*diff.changed, *(str(change.node) for change in diff.logic)}),
            "to rerun": len(diff.plan.rerun),
            "to refresh fully": len(diff.plan.full_refresh),
        }
        changes = ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
        if not changes:
            edited = f", in {counted(diff.edited, 'edited action')}" if diff.edited else ""
            changes = f"no change of a table, a column or logic was found{edited}"
        sentences = [f"{self._outcome}; {changes}."]
        if self._earlier_errors:
            sentences.append(
                f"`check` shows {counted(self._earlier_errors, 'error')} that both versions have."
            )
        if diff.unchecked:
            sentences.append(f"{counted(len(diff.unchecked), 'source column')} could not be checked.")
        sides = {caveat.side for caveat in diff.caveats if caveat.code == Code.COMPILATION_ERRORS}
        if sides in ({"old"}, {"new"}):
            sentences.append(f"The {sides.pop()} version has compilation errors.")
        elif sides:
            sentences.append("Both versions have compilation errors.")
        return " ".join(sentences)

    @property
    def _outcome(self) -> str:
        errors = sum(one.severity == "error" for one in self.blocking)
        counts = {
            "break": len(self.diff.breaks),
            "new error": errors,
            "new warning": len(self.blocking) - errors,
        }
        if self.blocks:
            return ", ".join(counted(count, noun) for noun, count in counts.items() if count)
        if self._ignored_errors:
            return f"{counted(self._ignored_errors, 'new error')} ignored"
        if self._earlier_errors:
            return "No new errors"
        if any(caveat.can_hide_a_break for caveat in self.diff.caveats):
            return "Nothing blocks in what could be read"
        return "No breaks found"

    def texts(self, change: LogicChange) -> tuple[str | None, str | None]:
        return self._text(change.before), self._text(change.after)

    def compared(self, change: LogicChange) -> list[str]:
        """Its lines, each after a minus, a plus or a space."""
        before, after = ((text or "").expandtabs(4).splitlines() for text in self.texts(change))
        if before == after:
            unmasked = {formula and formula.text(masked=False) for formula in (change.before, change.after)}
            note = _MASKED if len(unmasked) > 1 else _UNSEEN
            return [*(f"  {line}" for line in before), note] if before else []
        lines = list(unified_diff(before, after, n=len(before)))[3:]  # Without the headers.
        return [f"{line[0]} {line[1:]}" for line in lines]

    def _text(self, formula: Formula | None) -> str | None:
        if formula is None or self._formulas == "none":
            return None
        return formula.text(masked=self._formulas == "masked")

    def to_json(self) -> dict[str, Any]:
        diff, plan = self.diff, self.diff.plan
        return {
            "added": sorted([*diff.added, *map(str, diff.renamed.values())]),
            "removed": sorted([*diff.removed, *map(str, diff.renamed)]),
            "renamed": [{"from": one.before, "to": one.after} for one in self.renames],
            "changed": list(diff.changed),
            "breaking": [
                {
                    "name": name,
                    "actions": sorted({reader.action for reader in readers if reader.action}),
                    "readers": [{k: v or None for k, v in one._asdict().items()} for one in readers],
                }
                for name, readers in diff.breaks.items()
            ],
            "errors": [one.to_json() for one in self.blocking],
            "findings": [one.to_json() for one in (*self.blocking, *self.warnings)],
            "logic": [str(change.node) for change in diff.logic],
            "logicChanges": list(map(self._logic_json, diff.logic)),
            "rerun": plan.rerun,
            "fullRefresh": plan.full_refresh,
            "protected": plan.protected,
            "repartitioned": plan.repartitioned,
            "commands": plan.commands,
            "unchecked": diff.unchecked,
            "warnings": [caveat._asdict() for caveat in diff.caveats],
        }

    def _logic_json(self, change: LogicChange) -> dict[str, str | None]:
        before, after = self.texts(change)
        return {"name": str(change.node), "before": before, "after": after}

    def annotations(self) -> Iterator[str]:
        yield from (finding.annotation(self._files) for finding in self.blocking)
        shown = {finding.diagnostic.action for finding in self.blocking}
        for name, readers in self.diff.breaks.items():
            for reader in (reader for reader in readers if reader.action not in shown):
                file = None if reader.repository else self._files.on_github(reader.file)
                message = f"{name} is removed, but {reader.name} {reader.reason}."
                yield annotation("error", message, file=file, title="Break")
        yield from (finding.annotation(self._files) for finding in self.warnings)
        for change in self.diff.logic:
            message = "\n".join([str(change.node), *self.compared(change)])
            yield annotation(
                "notice", message, file=self._files.on_github(change.file), title="Logic changed"
            )
