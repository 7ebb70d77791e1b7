"""How a message points at SQL without quoting a literal."""

from bisect import bisect_right
from itertools import accumulate

from dataform_catalog.diagnostics import Span

FROM_A_LITERAL = "(a name built from a literal)"


class Places:
    """The texts of one script, each under a label such as `the query`."""

    def __init__(self) -> None:
        self._labels: dict[str, str] = {}
        self._from_literals: set[str] = set()
        self._line_ends: dict[str, list[int]] = {}

    def add(self, sql: str, label: str, *, from_literals: bool = False) -> None:
        """`from_literals` is for dynamic SQL, where any word could be a constant that was spliced in."""
        self._labels.setdefault(sql, label)
        if from_literals:
            self._from_literals.add(sql)

    def of(self, span: Span) -> str:
        """Such as `line 3 of the query`."""
        if span.sql not in self._line_ends:
            self._line_ends[span.sql] = list(accumulate(len(line) + 1 for line in span.sql.split("\n")))
        line = bisect_right(self._line_ends[span.sql], span.start) + 1
        return f"line {line} of {self._labels.get(span.sql, 'the SQL')}"

    def is_from_literals(self, span: Span) -> bool:
        return span.sql in self._from_literals

    def name(self, name: str, span: Span) -> str:
        """A name that is written at the span, for a message."""
        return FROM_A_LITERAL if self.is_from_literals(span) else f"`{name}`"

    def mention(self, name: str, span: Span) -> str:
        """Such as "`id` at line 3 of the query"."""
        return f"{self.name(name, span)} at {self.of(span)}"
