"""A tenant's OpenAPI document, compared with what this client sends."""

import re
from collections.abc import Iterator
from typing import Any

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
        for name in RESOURCES[kind].key:
            limit = _part(self.attributes(route), name).get("maxLength")
            if isinstance(limit, int) and limit < MAX_NAME_LENGTH:
                yield Status.UNKNOWN, f"{route} will refuse a {name} of more than {limit} characters"

    def attributes(self, route: str) -> Json:
        """What a POST takes. Empty if the document does not say."""
        content = _part(self._paths, route, "post", "requestBody", "content")
        return self._properties(_part(content, next(iter(content), ""), "schema"), seen=())

    def _properties(self, schema: Json, seen: tuple[str, ...]) -> Json:
        if isinstance(reference := schema.get("$ref"), str) and reference not in seen:
            return self._properties(_part(self._body, *reference.split("/")[1:]), (*seen, reference))
        parts = schema["allOf"] if isinstance(schema.get("allOf"), list) else []
        inherited = {name: one for part in parts for name, one in self._properties(_part(part), seen).items()}
        return inherited | _part(schema, "properties")


def _part(value: Any, *keys: str) -> Json:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}
