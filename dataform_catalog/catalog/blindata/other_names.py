"""Guesses which of a tenant's attribute names stands for one that this client expects."""

import re
from collections.abc import Collection

from pydantic.alias_generators import to_snake

_SYNONYMS = {
    "from": "source src origin input upstream start",
    "to": "target tgt destination dest dst output downstream end",
    "entity": "entities table tables",
    "field": "fields column columns",
    "scope": "context domain group namespace",
    "description": "desc comment note notes",
    "definition": "body sql",
    "properties": "property attributes metadata",
    "name": "title label",
    "type": "kind",
    "position": "ordinal order index",
    "": "physical quality additional custom is data",
}
_MEANING = {word: meaning for meaning, words in _SYNONYMS.items() for word in words.split()}


def guess_names(lacking: Collection[str], unused: Collection[str]) -> dict[str, str]:
    """Pairs the names that resemble only each other: in the same words, else in more or fewer."""
    guesses: dict[str, str] = {}
    for resembles in (frozenset.__eq__, frozenset.__lt__, frozenset.__gt__):
        pairs = [
            (ours, theirs)
            for ours in lacking
            for theirs in unused
            if ours not in guesses and theirs not in guesses.values() and _words(theirs)
            # A link is an object, which an attribute that holds a bare id would not take.
            if resembles(_words(ours), _words(theirs)) and _words(theirs).isdisjoint(("id", "uuid"))
        ]
        names = [name for pair in pairs for name in pair]
        guesses |= {ours: theirs for ours, theirs in pairs if names.count(ours) == names.count(theirs) == 1}
    return guesses


def _words(name: str) -> frozenset[str]:
    return frozenset(_MEANING.get(word, word) for word in re.split(r"[\W_]+", to_snake(name))) - {""}
