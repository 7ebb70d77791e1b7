"""The stretches of a .sqlx or .js file that Dataform copies into compiled SQL.

Dataform keeps no source map. But it compiles each statement as a JavaScript template, so all that stands
between the `${...}` arrives unchanged and in order.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

# What Dataform's own lexer tells apart in each part of a file.
_SQLX = re.compile(
    r"(?P<script>(?:config|js) \{|\$\{)|(?P<block>(?:pre_operations|post_operations|incremental_where) \{)"
    r"|(?P<separator>---[^\S\n]*$)|(?P<comment>--.*|/\*(?s:.*?)(?:\*/|\Z))"
    r"""|(?P<quote>'{3}|"{3}|['"])|(?P<end>\})""",
    re.MULTILINE,
)
_IN_QUOTES = {
    quote: re.compile(rf"""\\[\\'"]|(?P<script>\$\{{)|(?P<quote>{quote})""")
    for quote in ("'''", '"""', "'", '"')
}
_JAVASCRIPT = re.compile(r"""//.*|/\*(?s:.*?)(?:\*/|\Z)|'(?:\\.|[^\n'\\])*+'|"(?:\\.|[^\n"\\])*+"|[`{}]""")
_IN_BACKTICKS = re.compile(r"(?s)\\.|\$\{|`")


class Fragment(NamedTuple):
    start: int
    """Its offset in the file."""
    text: str


@dataclass
class Template:
    """A statement of a .sqlx file, or a string in backticks in JavaScript."""

    is_javascript: bool
    fragments: list[Fragment] = field(default_factory=list)

    def source_offset(self, sql: str, offset: int) -> int | None:
        """Where the file has this character of `sql`, if `sql` holds the template and only one place fits."""
        earliest, latest = self._earliest(sql), self._latest(sql)
        for fragment, first, last in zip(self.fragments, earliest, latest, strict=False):
            if first == last and first <= offset < first + len(fragment.text):
                return fragment.start + offset - first
        return None

    def _earliest(self, sql: str) -> list[int]:
        starts, at = [], 0
        for fragment in self.fragments:
            if (at := sql.find(fragment.text, at)) < 0:
                return []
            starts.append(at)
            at += len(fragment.text)
        return starts

    def _latest(self, sql: str) -> list[int]:
        starts, at = [], len(sql)
        for fragment in reversed(self.fragments):
            if (at := sql.rfind(fragment.text, 0, at)) < 0:
                return []
            starts.append(at)
        return starts[::-1]


def read_templates(text: str, *, is_sqlx: bool) -> list[Template]:
    """The longest comes first, since a short one can also fit inside another's SQL."""
    reader = _Reader(text)
    try:
        reader.sqlx(in_block=False) if is_sqlx else reader.javascript()
    except RecursionError:
        return []
    return sorted(reader.templates, key=lambda one: -sum(len(text) for _, text in one.fragments))


class _Reader:
    def __init__(self, text: str) -> None:
        self.templates: list[Template] = []
        self._text = text
        self._at = 0

    def sqlx(self, *, in_block: bool) -> None:
        template, start, quote = self._begin(is_javascript=False), self._at, ""
        while match := (_IN_QUOTES[quote] if quote else _SQLX).search(self._text, self._at):
            self._at, kind = match.end(), match.lastgroup
            if kind == "quote":
                quote = "" if quote else match[0]
            is_copied = kind in ("quote", None) or (kind == "end" and not in_block)
            # JavaScript reads the backslashes of a comment as escapes.
            if is_copied or (kind == "comment" and "\\" not in match[0]):
                continue
            self._add(template, start, match.start())
            if kind == "end":
                return
            if kind == "script":
                self.javascript()
            elif kind == "block":
                self.sqlx(in_block=True)
            elif kind == "separator":
                template = self._begin(is_javascript=False)
            start = self._at
        self._add(template, start, len(self._text))

    def javascript(self) -> None:
        """Up to the brace that closes it."""
        depth = 0
        for match in self._matches(_JAVASCRIPT):
            if match[0] == "`":
                self._backticks()
            depth += (match[0] == "{") - (match[0] == "}")
            if depth < 0:
                return

    def _backticks(self) -> None:
        template, start = self._begin(is_javascript=True), self._at
        for match in self._matches(_IN_BACKTICKS):
            self._add(template, start, match.start())
            if match[0] == "`":
                return
            if match[0] == "${":
                self.javascript()
            start = self._at

    def _matches(self, pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
        while match := pattern.search(self._text, self._at):
            self._at = match.end()
            yield match

    def _begin(self, *, is_javascript: bool) -> Template:
        self.templates.append(Template(is_javascript))
        return self.templates[-1]

    def _add(self, template: Template, start: int, end: int) -> None:
        text = self._text[start:end]
        if stripped := text.strip():
            template.fragments.append(Fragment(start + text.index(stripped), stripped))
