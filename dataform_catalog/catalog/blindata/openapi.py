"""A tenant's OpenAPI document, compared with what this client sends."""

import re
from collections.abc import Iterator
from typing import Any

from dataform_catalog.catalog.blindata import wire
from dataform_catalog.catalog.blindata.wire import PREFIX, RESOURCES, Json
from dataform_catalog.catalog.objects import Flow, Result
from dataform_catalog.names import MAX_NAME_LENGTH
from dataform_catalog.verdicts import Status


class Document:
    def __init__(self, body: Json) -> None:
        self._body = body
        self._paths = {
            re.sub(r"\{[^}]*\}", "{uuid}", path.removeprefix(PREFIX)).rstrip("/"): operations
            for path, operations in _part(body, "paths").items()
        }

    def routes_like(self, kind: type) -> list[str]:
        """The paths that may be this kind's, shortest first."""
        verb = "post" if kind is Result else "get"
        # The stem of "entities", "flows" and so on.
        stem = re.sub("(ies|s)$", "", RESOURCES[kind].label.split()[-1].lower())
        paths = [path for path in self._paths if "{" not in path and verb in _part(self._paths, path)]
        if kind is Result:
            paths = [path for path in paths if "upload" in path]
        return sorted((path for path in paths if stem in path.rpartition("/")[2].lower()), key=len)

    def has(self, route: str) -> bool:
        return route in self._paths

    def differences(self, kind: type, route: str) -> Iterator[tuple[Status, str]]:
        """A document can leave out what the server has, so not every difference is a failure."""
        if not self.has(route):
            yield Status.UNKNOWN, f"{route} is not listed"
            return
        by_uuid = f"{route}/{{uuid}}"
        needed = [("post", route)]
        needed += [("get", by_uuid), ("put", by_uuid)] if kind is not Result else []
        needed += [("delete", by_uuid)] if kind is Flow else []
        for verb, path in needed:
            if verb not in _part(self._paths, path):
                yield Status.FAIL if self.has(path) else Status.UNKNOWN, f"there is no {verb.upper()} {path}"
        if kind is not Result and (attributes := self._attributes(route)):
            yield from _attribute_differences(kind, route, attributes)

    def _attributes(self, route: str) -> Json:
        content = _part(self._paths, route, "post", "requestBody", "content")
        schema = _part(content, next(iter(content), ""), "schema")
        if isinstance(reference := schema.get("$ref"), str):
            schema = _part(self._body, *reference.split("/")[1:])
        return _part(schema, "properties")


def _attribute_differences(kind: type, route: str, attributes: Json) -> Iterator[tuple[Status, str]]:
    resource = RESOURCES[kind]
    others = [*resource.attributes.values(), *([wire.PROPERTIES] if resource.has_properties else [])]
    for status, names in ((Status.FAIL, [*resource.key, *resource.links]), (Status.UNKNOWN, others)):
        if lacking := [name for name in names if name not in attributes]:
            yield status, f"{route} takes no {', '.join(lacking)}"
    for name in resource.key:
        limit = _part(attributes, name).get("maxLength")
        if isinstance(limit, int) and limit < MAX_NAME_LENGTH:
            yield Status.UNKNOWN, f"{route} will refuse a {name} of more than {limit} characters"


def _part(value: Any, *keys: str) -> Json:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}
