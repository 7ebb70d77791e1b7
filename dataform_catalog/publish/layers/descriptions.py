"""Whose description an object gets: Dataform's, else the stored one, else a copy of a fallback."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

from dataform_catalog.catalog import properties
from dataform_catalog.catalog.objects import Check, Entity, Field
from dataform_catalog.catalog.properties import with_properties
from dataform_catalog.diagnostics import Code
from dataform_catalog.names import digest, fold
from dataform_catalog.publish.plan import Plan

Described = TypeVar("Described", bound=Entity | Field | Check)

# A hash starts with where the text came from, since only a copy follows its original.
_DOCUMENTED, _COPY = "dataform", "copy"


@dataclass(slots=True)
class Texts:
    documented: str | None = None
    fallback: str | None = None
    """BigQuery's description, or a check's rule in plain words."""
    nested: Mapping[str, str] | None = field(default_factory=dict)
    """Descriptions of nested columns by path. None when Dataform's were not read."""


def describe(subject: Described, texts: Texts, plan: Plan, *, keep_edits: bool) -> Described:
    """`subject`, which holds the stored description, with the one it should have."""
    stored = subject.description or ""
    if subject.description == texts.documented and not (
        keep_edits or subject.properties or texts.nested or (texts.fallback and not stored.strip())
    ):
        return subject  # As most fields are.
    written_paths = properties.split(subject.properties, properties.NESTED_FIELDS)
    if texts.nested is None and written_paths:
        return subject
    nested = texts.nested or {}
    base = _without_lines(stored, {*written_paths, *nested})
    origin = _origin(subject)
    if keep_edits and not origin and stored.strip() == (texts.fallback or "").strip() and nested:
        origin = _COPY
    originals = {"", *((text or "").strip() for text in (texts.documented, texts.fallback))}
    is_edited = not origin and stored.strip() not in originals

    if texts.documented and texts.documented.strip():
        base, origin = texts.documented, _DOCUMENTED
    elif texts.fallback and (origin == _COPY or not base.strip()):
        base, origin = texts.fallback, _COPY
    elif keep_edits and nested and not base:
        origin = _DOCUMENTED
    lines = [f"`{path}`: {' '.join(text.split())}" for path, text in nested.items()]
    text = "\n".join(filter(None, [base.strip(), *lines])) if lines else base
    if text.strip() == stored.strip():
        text = stored  # A server that trims must not cause a write on every run.
    elif keep_edits and is_edited:
        message = "Its description was edited in the catalog and differs from Dataform's."
        plan.warn(Code.DESCRIPTION_KEPT, subject.key, message, "Clear it there to get Dataform's.")
        return subject

    updates: dict[str, str | None] = {properties.NESTED_FIELDS: properties.join(nested)}
    if origin:
        has_hash = text and (keep_edits or origin == _COPY)
        updates[properties.DESCRIPTION_HASH] = f"{origin}:{digest(text.strip())}" if has_hash else None
    return with_properties(subject if text == stored else replace(subject, description=text or None), updates)


def _origin(subject: Entity | Field | Check) -> str:
    """Empty unless this job wrote the stored description and nobody has edited it."""
    origin, _, stored_hash = subject.properties.get(properties.DESCRIPTION_HASH, "").partition(":")
    return origin if origin and stored_hash == digest((subject.description or "").strip()) else ""


def _without_lines(description: str, paths: set[str]) -> str:
    if not paths:
        return description
    starts = tuple(f"`{fold(path)}`:" for path in paths)
    return "\n".join(line for line in description.split("\n") if not fold(line).startswith(starts))
