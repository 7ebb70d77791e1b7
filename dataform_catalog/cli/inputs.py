"""The configuration of a command that is given a folder or compiled graph."""

from pathlib import Path
from typing import Any

from pydantic.alias_generators import to_camel

from dataform_catalog.config import (
    DEFAULT_CONFIG,
    Config,
    FormulaSetting,
    config_path,
    load_config,
    parse_code,
    parse_config,
)
from dataform_catalog.dataform.local import local_name, read_local
from dataform_catalog.dataform.repositories import repository_id
from dataform_catalog.dataform.snapshot import Snapshot
from dataform_catalog.diagnostics import Code
from dataform_catalog.errors import InputError

_NO_ACCOUNT = {"capabilities": {"bigQueryMetadata": False, "inferColumns": True, "formulas": "masked"}}


def explicit_config(config_file: Path | None) -> Config:
    """Only a file that is named is read, so trying a folder never writes to a team's catalog by chance."""
    return load_config(config_file) if config_file else parse_config(_NO_ACCOUNT, Path.cwd())


def with_path(config: Config, path: Path, overrides: dict[str, Any]) -> Config:
    """`config`, with the path as its only repository."""
    environment = {"path": path, **{to_camel(key): value for key, value in overrides.items()}}
    repository = {"name": repository_id(path), "environments": {"default": environment}}
    settings = {"local": [repository], "retired": config.dataform.retired}
    dataform = parse_config({"dataform": settings}, Path.cwd(), "The command").dataform
    return config.model_copy(update={"dataform": dataform})


def with_flags(config: Config, formulas: FormulaSetting | None, routines: bool) -> Config:
    capabilities = config.capabilities
    return config.with_section(
        "capabilities",
        formulas=formulas or capabilities.formulas,
        routine_lineage=routines or capabilities.routine_lineage,
    )


def parse_codes(flag: str, given: tuple[str, ...]) -> list[Code]:
    try:
        return [parse_code(word.strip()) for listed in given for word in listed.split(",") if word.strip()]
    except ValueError as error:
        raise InputError(f"{flag}: {error}") from None


def read_path(config: Config, path: Path, overrides: dict[str, Any]) -> Snapshot:
    config = with_path(config, path, overrides)
    (repository,) = config.dataform.local
    return read_local(local_name(repository, config), repository, config)


def reading_config(config_file: Path | None) -> Config:
    """For commands that only read. With no configuration, they read what `sync PATH` wrote here."""
    default = explicit_config(None)
    unconfigured = config_path(config_file) is DEFAULT_CONFIG and not DEFAULT_CONFIG.exists()
    return default if unconfigured and default.catalog.path.exists() else load_config(config_file)
