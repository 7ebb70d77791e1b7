"""Whose description an object gets: Dataform's, else the stored one, else a copy of a fallback."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

from dataform_catalog.catalog.objects import Check, Entity, Field
from dataform_catalog.layers import properties
from dataform_catalog.layers.plan import Plan
from dataform_catalog.names import digest, fold
from dataform_catalog.report import Code

Described = TypeVar("Described", bound=Entity | Field | Check)

# A hash starts with where the text came from, since only a copy follows its original.
_DOCUMENTED, _COPY = "dataform", "copy"


@dataclass(frozen=True, slots=True)
class Texts:
    documented: str | None = None
    fallback: str | None = None
    """BigQuery's description, or a check's rule in plain words."""
    nested: Mapping[str, str] | None = field(default_factory=dict)
    """Descriptions of nested columns by path. None when Dataform's were not read."""


def describe(subject: Described, texts: Texts, plan: Plan, *, keep_edits: bool) -> Described:
    """`subject`, which holds the stored description, with the one it should have."""
    stored = subject.description or ""
    written_paths = properties.split(subject.properties, properties.NESTED_FIELDS)
    if texts.nested is None and written_paths:
        return subject
    nested = texts.nested or {}
    documented = texts.documented if texts.documented and texts.documented.strip() else None
    origin, _, stored_hash = subject.properties.get(properties.DESCRIPTION_HASH, "").partition(":")
    if stored_hash != digest(stored.strip()):
        origin = ""

    base = _without_lines(stored, {*written_paths, *nested})
    new_origin = origin
    if documented:
        base, new_origin = documented, _DOCUMENTED
    elif texts.fallback and (origin == _COPY or not base.strip()):
        base, new_origin = texts.fallback, _COPY
    lines = [f"`{path}`: {' '.join(text.split())}" for path, text in nested.items()]
    text = "\n".join(filter(None, [base.strip(), *lines])) if lines else base

    if keep_edits and not origin and stored.strip():
        unedited = {candidate.strip() for candidate in (documented, texts.fallback) if candidate}
        if text.strip() != stored.strip() and stored.strip() not in unedited:
            message = (
                "Its description was edited in the catalog and differs from Dataform's. "
                "Clear it there to get Dataform's."
            )
            plan.warn(Code.DESCRIPTION_KEPT, subject.key, message)
            return subject
        if base.strip() in unedited and not documented and lines:
            new_origin = _COPY

    updates: dict[str, str | None] = {properties.NESTED_FIELDS: properties.join(nested)}
    if keep_edits and not base and lines:
        new_origin = _DOCUMENTED
    if new_origin == _COPY or (new_origin and keep_edits):
        updates[properties.DESCRIPTION_HASH] = text and f"{new_origin}:{digest(text.strip())}"
    elif new_origin:
        updates[properties.DESCRIPTION_HASH] = None
    if text.strip() == stored.strip():
        text = stored  # A server that trims must not cause a write on every run.
    return replace(
        subject, description=text or None, properties=properties.merge(subject.properties, updates)
    )


def _without_lines(description: str, paths: set[str]) -> str:
    if not paths:
        return description
    starts = tuple(f"`{fold(path)}`:" for path in paths)
    return "\n".join(line for line in description.split("\n") if not fold(line).startswith(starts))
