"""How a step passes its source on, as the tree of `impact` and the explorer both tell it."""

from enum import StrEnum

from dataform_catalog.project.graph import Link, LinkKind


class Manner(StrEnum):
    """Where one line stands for several steps, the first of these wins."""

    AGGREGATION = "aggregated"
    TRANSFORMATION = "transformed"
    IDENTITY = "copied"
    UNTRACED = "read, and perhaps carried"
    INDIRECT = "chooses or orders only"
    FILTER = "filter or join only"
    READ = "read"


def manner_of(step: Link) -> Manner | None:
    """None for a flow between whole tables, and for another job's."""
    if step.may_carry:
        return Manner.UNTRACED
    if step.kind is LinkKind.READ and not step.flow.used:
        return Manner.READ
    if step.is_filter:
        return Manner.FILTER
    if step.indirect:
        return Manner.INDIRECT
    if step.transformation is None or not step.source.column:
        return None
    return Manner[step.transformation.name]
