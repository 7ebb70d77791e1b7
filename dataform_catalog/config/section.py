"""What every section of the configuration shares: its kinds of value, and its refusal of unknown keys."""

import difflib
import os
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationInfo,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic_core import PydanticCustomError


def beside_the_file(path: Path, info: ValidationInfo) -> Path:
    try:
        whole = Path((info.context or {}).get("folder", "."), path.expanduser()).absolute()
    except RuntimeError:
        raise ValueError("starts with ~ and the name of no user. Put ./ or ~/ in front") from None
    if any(character < " " for character in str(whole)):
        raise ValueError("holds a control character. In double quotes, write \\ as /")
    if any(len(os.fsencode(part)) > 255 for part in whole.parts):
        raise ValueError("has a name of more than 255 bytes")
    return whole


def _plain_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("must be a URL that starts with https://")
    if "@" in parts.netloc:
        raise ValueError("must not hold credentials; they belong in environment variables")
    return url.rstrip("/")


def nearest(word: str, choices: list[str]) -> str:
    by_folded = {choice.lower(): choice for choice in choices}
    return by_folded[difflib.get_close_matches(word.lower(), by_folded, n=1, cutoff=0)[0]]


RelativePath = Annotated[Path, AfterValidator(beside_the_file)]
Url = Annotated[str, AfterValidator(_plain_url)]
Name = Annotated[str, Field(min_length=1)]
Positive = Annotated[int, Field(gt=0)]


class Section(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True, validate_default=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        keys = [to_camel(name) for name in cls.model_fields]
        for key in given:
            if key not in keys:
                hint = {"key": str(key), "nearest": nearest(str(key), keys)}
                raise PydanticCustomError("unknown_key", "unknown key. Did you mean {nearest}?", hint)
        # A key with nothing after it, or with its lines commented out, means the default.
        return {key: value for key, value in given.items() if value is not None}
