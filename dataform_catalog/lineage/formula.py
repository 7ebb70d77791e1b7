"""How a column is computed, or a table's rows are chosen, in the author's own words."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from dataform_catalog.names import digest, fold
from dataform_catalog.sql.masking import mask

MAX_LENGTH = 2000


@dataclass(frozen=True, eq=False, repr=False)
class Formula:
    """Formulas share those that they rest on, so a CTE that is read twice costs once."""

    digest: str
    """Equal for two that differ only in layout, comments, keyword case and the names of aliases and CTEs."""
    expression: str | None = None
    """None when it is just any of those that it rests on, as the branches of a UNION are."""
    rests_on: Sequence[tuple[str | None, Formula]] = ()
    """Each with the name that the expression calls it by. A branch has none."""
    passes: str | None = None
    """The folded name of the column that it only passes on, if that is all it does."""
    fields: Mapping[str, Formula] | None = None
    """By folded name, when it builds a struct or passes one on, so that a field can change alone."""
    is_spliced: bool = False
    """Whether it is from dynamic SQL that was put together, where any word could be a constant's value."""

    @classmethod
    def any_of(cls, formulas: Sequence[Formula]) -> Formula:
        digests = sorted({formula.digest for formula in formulas})
        if len(digests) == 1:
            return formulas[0]
        return cls(digest(" ".join(digests)), rests_on=[(None, formula) for formula in formulas])

    def text(self, *, masked: bool) -> str:
        """The expression, then a line `name = expression` for each computed column that it rests on."""
        lines: dict[str, None] = {}
        length = -1
        for name, formula in self._lines(masked):
            expression = formula._masked if masked else formula.expression or ""
            line = f"{name} = {expression}" if name else expression
            if line not in lines:
                lines[line] = None
                length += len(line) + 1
            if length > MAX_LENGTH:
                return "\n".join(line[: MAX_LENGTH + 1] for line in lines)[: MAX_LENGTH - 1] + "…"
        return "\n".join(lines)

    @cached_property
    def _masked(self) -> str:
        return "?" if self.is_spliced else mask(self.expression or "")

    def _lines(self, masked: bool) -> Iterator[tuple[str | None, Formula]]:
        """The nearest first. A name has no line if all its branches only pass that name on."""
        pending: list[tuple[str | None, Formula]] = [(None, self)]
        seen: set[tuple[str | None, Formula]] = set()
        for name, formula in pending:
            branches = formula._branches(name, seen)
            computed = {called for called, one in branches if not called or one.passes != fold(called)}
            for called, branch in branches:
                if called in computed:
                    yield called, branch
                if not (masked and branch.is_spliced):
                    pending += branch.rests_on

    def _branches(
        self, name: str | None, seen: set[tuple[str | None, Formula]]
    ) -> list[tuple[str | None, Formula]]:
        """The formulas with an expression that it stands for: itself, or each branch of a UNION."""
        branches, pending = [], [(name, self)]
        while pending:
            name, formula = entry = pending.pop()
            if entry not in seen:
                seen.add(entry)
                if formula.expression is None:
                    pending += [(name and (own or name), one) for own, one in reversed(formula.rests_on)]
                else:
                    branches.append(entry)
        return branches
