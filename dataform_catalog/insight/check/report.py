"""Findings with their places, as JSON and as GitHub's annotations."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

from dataform_catalog.diagnostics import Diagnostic
from dataform_catalog.insight.check.findings import ERRORS
from dataform_catalog.insight.check.places import Place, ProjectFiles
from dataform_catalog.wording import counted, printable


class Finding(NamedTuple):
    """A diagnostic, found in the project's files."""

    diagnostic: Diagnostic
    place: Place

    @property
    def severity(self) -> str:
        return "error" if self.diagnostic.code in ERRORS else "warning"

    @property
    def line(self) -> int | None:
        return self.place.source.number if self.place.source else None

    @property
    def location(self) -> str:
        return ":".join(str(part) for part in (self.diagnostic.file, self.line) if part)

    def to_json(self) -> dict[str, Any]:
        return {
            "code": self.diagnostic.code,
            "severity": self.severity,
            "action": self.diagnostic.subject or None,
            "file": self.diagnostic.file,
            "line": self.line,
            "message": self.diagnostic.text,
        }

    def annotation(self, files: ProjectFiles) -> str:
        source = self.place.source
        return annotation(
            self.severity,
            self.diagnostic.text,
            file=files.on_github(self.diagnostic.file),
            line=self.line,
            col=source and source.start + 1,
            endColumn=source and source.start + source.width,
            title=self.diagnostic.code,
        )


def locate(diagnostics: Iterable[Diagnostic], files: ProjectFiles) -> list[Finding]:
    return [Finding(diagnostic, files.place(diagnostic)) for diagnostic in diagnostics]


def grouped(findings: Iterable[Finding]) -> list[tuple[Finding, str]]:
    """JavaScript can make many actions of one text. The first stands for all, and a sentence says so."""
    alike: defaultdict[Hashable, list[Finding]] = defaultdict(list)
    for finding in findings:
        diagnostic, line = finding.diagnostic, finding.place.source or finding.place.compiled
        where = (diagnostic.file, finding.line, line.text) if line else diagnostic
        alike[diagnostic.code, diagnostic.message, where].append(finding)
    return [
        (first, f"The same holds in {counted(len(others), 'more action')}." if others else "")
        for first, *others in alike.values()
    ]


def annotation(severity: str, message: str, **properties: object) -> str:
    """A workflow command of GitHub Actions. It is one line, so no name can start another."""
    listed = ",".join(
        f"{name}={_escaped(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
        if value
    )
    return f"::{severity} {listed}::{_escaped(message)}"


def _escaped(text: str) -> str:
    return printable(text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))
