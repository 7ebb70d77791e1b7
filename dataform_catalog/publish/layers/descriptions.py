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
    if not keep_edits and _is_plainly_right(subject, texts):
        return subject
    written_paths = properties.split(subject.properties, properties.NESTED_FIELDS)
    if texts.nested is None and written_paths:
        return subject
    stored, nested = subject.description or "", texts.nested or {}
    # Once nested lines are added, only a hash can tell that the text is unedited, so it needs an origin.
    needs_origin = keep_edits and bool(nested)
    is_copy = needs_origin and stored.strip() == (texts.fallback or "").strip()
    origin = _origin(subject) or (_COPY if is_copy else "")
    chosen, origin = _choose(_without_lines(stored, {*written_paths, *nested}), origin, texts)
    if needs_origin and not chosen:
        origin = _DOCUMENTED
    text = _with_lines(chosen, nested)
    if text.strip() == stored.strip():
        text = stored  # A server that trims must not cause a write on every run.
    elif keep_edits and _is_edited(subject, texts):
        message = "Its description was edited in the catalog and differs from Dataform's."
        plan.warn(Code.DESCRIPTION_KEPT, subject.key, message, "Clear it there to get Dataform's.")
        return subject

    updates: dict[str, str | None] = {properties.NESTED_FIELDS: properties.join(nested)}
    if origin:
        has_hash = text and (keep_edits or origin == _COPY)
        updates[properties.DESCRIPTION_HASH] = f"{origin}:{digest(text.strip())}" if has_hash else None
    return with_properties(subject if text == stored else replace(subject, description=text or None), updates)


def _is_plainly_right(subject: Entity | Field | Check, texts: Texts) -> bool:
    """A short cut for most fields: they have Dataform's text, and there is nothing to add or remember."""
    if subject.description != texts.documented or subject.properties or texts.nested:
        return False
    return not texts.fallback or bool((subject.description or "").strip())


def _choose(stored: str, origin: str, texts: Texts) -> tuple[str, str]:
    """Dataform's text, else the stored one, else a copy of the fallback. With where it came from."""
    if texts.documented and texts.documented.strip():
        return texts.documented, _DOCUMENTED
    if texts.fallback and (origin == _COPY or not stored.strip()):
        return texts.fallback, _COPY
    return stored, origin


def _is_edited(subject: Entity | Field | Check, texts: Texts) -> bool:
    """Stored text that equals Dataform's or the fallback counts as unedited."""
    originals = {(text or "").strip() for text in ("", texts.documented, texts.fallback)}
    return not _origin(subject) and (subject.description or "").strip() not in originals


def _origin(subject: Entity | Field | Check) -> str:
    """Empty unless this job wrote the stored description and nobody has edited it."""
    origin, _, stored_hash = subject.properties.get(properties.DESCRIPTION_HASH, "").partition(":")
    return origin if origin and stored_hash == digest((subject.description or "").strip()) else ""


def _with_lines(description: str, nested: Mapping[str, str]) -> str:
    """Each nested column adds a line to the description of its parent field."""
    lines = [f"`{path}`: {' '.join(text.split())}" for path, text in nested.items()]
    return "\n".join(filter(None, [description.strip(), *lines])) if lines else description


def _without_lines(description: str, paths: set[str]) -> str:
    if not paths:
        return description
    starts = tuple(f"`{fold(path)}`:" for path in paths)
    return "\n".join(line for line in description.split("\n") if not fold(line).startswith(starts))
