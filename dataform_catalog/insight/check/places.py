"""Where in a project's files a diagnostic lies."""

import re
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from dataform_catalog.diagnostics import Code, Diagnostic, Span
from dataform_catalog.insight.check.templates import Template, read_templates


class Line(NamedTuple):
    """One line of a text, with a stretch of it marked."""

    number: int
    text: str
    start: int
    width: int

    @classmethod
    def at(cls, text: str, start: int, end: int) -> "Line":
        first = text.rfind("\n", 0, start) + 1
        line = text[first:].partition("\n")[0].rstrip()
        width = min(end, first + len(line)) - start
        return cls(text.count("\n", 0, start) + 1, line, start - first, max(width, 1))


class Place(NamedTuple):
    source: Line | None = None
    compiled: Line | None = None
    """Given unless the SQL stands in the file as plain SQL."""
    is_generated: bool = False
    """Whether JavaScript is known to have made the SQL."""


@dataclass
class ProjectFiles:
    folder: Path
    from_top: PurePosixPath
    """The folder as GitHub names it: from the top of its Git repository."""
    _read: dict[str, tuple[str, list[Template]]] = field(default_factory=dict)

    @classmethod
    def of(cls, path: Path) -> "ProjectFiles":
        """A compiled graph is taken to lie in its project's folder."""
        folder = path.resolve() if path.is_dir() else path.resolve().parent
        top = next((one for one in (folder, *folder.parents) if (one / ".git").exists()), folder)
        return cls(folder, PurePosixPath(folder.relative_to(top).as_posix()))

    def on_github(self, file: str | None) -> str | None:
        return str(self.from_top / file) if file else None

    def place(self, diagnostic: Diagnostic) -> Place:
        text, templates = self._file(diagnostic.file or "")
        if diagnostic.setting:
            return Place(_in_config(text, diagnostic.setting, diagnostic.name))
        if not (span := diagnostic.span):
            is_ref = diagnostic.code is Code.COMPILATION_ERRORS and diagnostic.name
            return Place(_in_quotes(text, diagnostic.name or "") if is_ref else None)
        compiled = Line.at(*span)
        for template in templates:
            if source := _in_template(text, template, span):
                return Place(source, compiled, True) if template.is_javascript else Place(source)
        return Place(None, compiled, is_generated=bool(text) or (diagnostic.file or "").endswith(".js"))

    def _file(self, name: str) -> tuple[str, list[Template]]:
        if name not in self._read:
            text = self._text(name)
            self._read[name] = text, read_templates(text, is_sqlx=not name.endswith(".js"))
        return self._read[name]

    def _text(self, name: str) -> str:
        """Empty when it cannot be read. A graph can name any file, so only the project's own are."""
        try:
            path = (self.folder / name).resolve()
            is_own = path.is_relative_to(self.folder) and path.suffix in (".sqlx", ".sql", ".js")
            return path.read_text(encoding="utf-8-sig", errors="replace") if is_own else ""
        except (OSError, ValueError):
            return ""


def _in_template(text: str, template: Template, span: Span) -> Line | None:
    # SQL that ends too early is marked past its last character.
    start = min(span.start, len(span.sql.rstrip()) - 1)
    offset = template.source_offset(span.sql, start)
    return None if offset is None else Line.at(text, offset, offset + span.end - start)


def _in_quotes(text: str, name: str) -> Line | None:
    found = re.search(rf"""["'`]({re.escape(name)})["'`]""", text)
    return Line.at(text, *found.span(1)) if found else None


def _in_config(text: str, setting: str, name: str | None) -> Line | None:
    """The name within a setting's value, else the setting."""
    if not (key := re.search(rf"""\b{setting}["']?\s*:""", text)):
        return None
    value = text[key.end() : _value_end(text, key.end())]
    if name and (word := re.search(rf"(?<!\w){re.escape(name)}(?!\w)", value)):
        return Line.at(text, key.end() + word.start(), key.end() + word.end())
    return Line.at(text, key.start(), key.start() + len(setting))


def _value_end(text: str, start: int) -> int:
    depth = 0
    for match in re.compile(r""""(?:\\.|[^\n"\\])*+"|'(?:\\.|[^\n'\\])*+'|[][{}(),]""").finditer(text, start):
        depth += (match[0] in ("[", "{", "(")) - (match[0] in ("]", "}", ")"))
        if depth < 0 or (depth == 0 and match[0] == ","):
            return match.start()
    return len(text)
