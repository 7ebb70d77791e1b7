"""`blindata.attributes`: what this tenant calls the attributes of `wire.py`."""

from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from dataform_catalog.catalog.blindata.other_names import guess_names
from dataform_catalog.catalog.blindata.wire import RESOURCES
from dataform_catalog.config import Attributes, nearest
from dataform_catalog.errors import InputError

V = TypeVar("V")

UNKNOWN_NAME = "<name>"


class AttributeNames:
    def __init__(self, settings: Attributes) -> None:
        self._set = {
            kind: renamed
            for kind, resource in RESOURCES.items()
            if (renamed := getattr(settings, resource.route, None))
        }
        self._theirs = {kind: _swapped(kind, renamed) for kind, renamed in self._set.items()}
        self._ours = {kind: {new: old for old, new in names.items()} for kind, names in self._theirs.items()}

    def theirs(self, kind: type, name: str) -> str:
        return self._theirs.get(kind, {}).get(name, name)

    def query(self, kind: type, query: Mapping[str, V]) -> dict[str, V | str]:
        """Filters and the order are taken to follow the attributes that they are named after."""
        renamed: dict[str, V | str] = {self.theirs(kind, name): value for name, value in query.items()}
        if "sort" in renamed:
            renamed["sort"] = str(renamed["sort"]).replace("uuid", self.theirs(kind, "uuid"))
        return renamed

    def sent(self, kind: type | None, body: Any) -> Any:
        if not self._theirs or kind is None or not isinstance(body, dict | list):
            return body
        if isinstance(body, list):
            return [self.sent(kind, one) for one in body]
        links = RESOURCES[kind].links
        return {self.theirs(kind, name): self.sent(links.get(name), value) for name, value in body.items()}

    def received(self, kind: type | None, body: Any) -> Any:
        if not self._ours or kind is None or not isinstance(body, dict | list):
            return body
        if isinstance(body, list):
            return [self.received(kind, one) for one in body]
        links, ours = RESOURCES[kind].links, self._ours.get(kind, {})
        renamed = ((ours.get(str(name), str(name)), value) for name, value in body.items())
        return {name: self.received(links.get(name), value) for name, value in renamed}

    def guess(self, kind: type, found: Collection[str]) -> dict[str, str]:
        """What the tenant seems to call the attributes that were not `found` in a received body."""
        ours = RESOURCES[kind].names
        unused = [self.theirs(kind, name) for name in found if name not in ours]
        return guess_names([name for name in ours if name not in found], unused)

    def remedy(self, renamed: Mapping[type, Mapping[str, str]]) -> str:
        """Gives the whole setting, with what it holds already."""
        whole = {kind: {**self._set.get(kind, {}), **renamed.get(kind, {})} for kind in RESOURCES}
        line = _braced({RESOURCES[kind].setting: _braced(names) for kind, names in whole.items() if names})
        if UNKNOWN_NAME in line:
            return (
                f"If your instance's API Docs show other names, set them under blindata: `attributes: {line}`"
            )
        return f"Add this line under blindata: `attributes: {line}`"


def _braced(pairs: Mapping[str, str]) -> str:
    return "{" + ", ".join(f"{name}: {value}" for name, value in pairs.items()) + "}"


def _swapped(kind: type, renamed: Mapping[str, str]) -> dict[str, str]:
    """Names trade places, so that an unknown key that is spelled like one of ours survives an update."""
    resource = RESOURCES[kind]
    setting = f"blindata.attributes.{resource.setting}"
    for name in renamed:
        if name not in resource.names:
            raise InputError(f"{setting}.{name}: unknown key. Did you mean {nearest(name, resource.names)}?")
    theirs = [renamed.get(name, name) for name in resource.names]
    if twice := [name for name in theirs if theirs.count(name) > 1]:
        raise InputError(f"{setting}: two attributes would be called {twice[0]}. Give each its own name.")
    taken, freed = set(renamed.values()).difference(renamed), set(renamed).difference(renamed.values())
    return {**renamed, **dict(zip(sorted(taken), sorted(freed), strict=True))}
