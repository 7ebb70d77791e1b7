"""Finds and reads the configuration file, with errors that say how to mend it."""

import os
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml
from pydantic import (
    ValidationError,
)
from pydantic_core import ErrorDetails

from dataform_catalog.config.settings import Config
from dataform_catalog.errors import InputError
from dataform_catalog.files import read_bytes

CONFIG_VARIABLE = "DATAFORM_CATALOG_CONFIG"
DEFAULT_CONFIG = Path("catalog.yaml")


class _Loader(yaml.SafeLoader):
    """Leaves scalars for pydantic to convert: YAML would read the suffix `010` as 8, and `no` as false."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"{key.value} is given twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


for _tag in ("bool", "int", "float", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


def how_to_mend(error: yaml.MarkedYAMLError) -> str:
    """The error's own text quotes the line, which may hold a secret."""
    mark = error.problem_mark
    advice = f"Mend line {mark.line + 1 if mark else '?'}: {error.problem}."
    if mark and "\N{NO-BREAK SPACE}" in (mark.buffer or ""):
        advice += " The file holds no-break spaces, as text from a web page does. Type plain ones."
    return advice


def config_path(given: Path | None = None) -> Path:
    named = os.environ.get(CONFIG_VARIABLE)
    return given or (Path(named) if named else DEFAULT_CONFIG)


def load_config(given: Path | None = None) -> Config:
    path = config_path(given)
    if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises for a name that is too long
        raise InputError(
            f"There is no configuration file at {path}. Name one with --config or {CONFIG_VARIABLE}, "
            "or write one with `dataform-catalog init`."
        )
    try:
        settings = yaml.load(read_bytes(path), _Loader)
    except yaml.MarkedYAMLError as error:
        raise InputError(f"{path} is not valid YAML. {how_to_mend(error)}") from None
    except (yaml.YAMLError, RecursionError):
        raise InputError(f"{path} is not YAML text. Save it as UTF-8.") from None
    return parse_config({} if settings is None else settings, path.parent, source=str(path))


def parse_config(settings: object, folder: Path, source: str = "The configuration") -> Config:
    try:
        return Config.model_validate(settings, context={"folder": folder})
    except ValidationError as error:
        faults = "\n".join(f"  {_describe(fault)}" for fault in error.errors())
        raise InputError(f"{source} needs mending:\n{faults}") from None


_IN_YAML_WORDS = {
    "tuple_type": "must be a list, such as [a, b]",
    "model_type": "must hold keys and values, such as `key: value`",
    "dict_type": "must hold keys and values, such as `key: value`",
    "missing": "is required",
}


def _describe(fault: ErrorDetails) -> str:
    where = [*fault["loc"], fault["ctx"]["key"]] if fault["type"] == "unknown_key" else fault["loc"]
    path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in where).lstrip(".")
    problem = _IN_YAML_WORDS.get(fault["type"], fault["msg"].removeprefix("Value error, "))
    return f"{path or 'the file'}: {problem}"
