"""How a column is computed, or a table's rows are chosen, in the author's own words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dataform_catalog.diagnostics import Span
from dataform_catalog.names import digest
from dataform_catalog.sql.masking import mask_literals

MAX_LENGTH = 2000


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Formula:
    """Formulas share those that they rest on, so a CTE that is read twice costs once."""

    digest: str
    """Equal for two that differ only in layout, comments, keyword case and the names of aliases and CTEs."""
    span: Span | None = None
    """None when it is just any of those that it rests on, as the branches of a UNION are."""
    name: str | None = None
    rests_on: Sequence[Formula] = ()

    @classmethod
    def any_of(cls, formulas: Sequence[Formula]) -> Formula:
        digests = sorted({formula.digest for formula in formulas})
        return formulas[0] if len(digests) == 1 else cls(digest(" ".join(digests)), rests_on=formulas)

    def text(self, *, masked: bool) -> str:
        """The expression, then a line `name = expression` for each computed column that it rests on."""
        lines: dict[str, None] = {}
        length = -1
        for name, span in self._lines():
            expression = span.sql[span.start : span.end]
            line = mask_literals(expression) if masked else expression
            line = f"{name} = {line}" if name else line
            if line not in lines:
                lines[line] = None
                length += len(line) + 1
            if length > MAX_LENGTH:
                return "\n".join(lines)[: MAX_LENGTH - 1] + "…"
        return "\n".join(lines)

    def _lines(self) -> Iterator[tuple[str | None, Span]]:
        """The nearest first."""
        own, seen = [self], {self}
        below: list[Formula] = []
        for pending in (own, below):
            for formula in pending:
                if formula.span:
                    yield formula.name if pending is below else None, formula.span
                unseen = [other for other in formula.rests_on if other not in seen]
                seen.update(unseen)
                (below if formula.span else pending).extend(unseen)
