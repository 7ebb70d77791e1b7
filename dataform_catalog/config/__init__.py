"""`catalog.yaml`: its keys, their defaults, and how it is read."""

from dataform_catalog.config.blindata import Attributes, Blindata, OAuth, Routes
from dataform_catalog.config.dataform import (
    Dataform,
    EnvironmentMatch,
    Environments,
    Globs,
    LocalEnvironment,
    LocalRepository,
    Overrides,
)
from dataform_catalog.config.file import (
    CONFIG_VARIABLE,
    DEFAULT_CONFIG,
    config_path,
    load_config,
    parse_config,
)
from dataform_catalog.config.section import nearest
from dataform_catalog.config.settings import (
    Capabilities,
    Config,
    EventKind,
    FormulaSetting,
    Limits,
    Runtime,
    Systems,
    parse_code,
)

__all__ = [
    "CONFIG_VARIABLE",
    "DEFAULT_CONFIG",
    "Attributes",
    "Blindata",
    "Capabilities",
    "Config",
    "Dataform",
    "EnvironmentMatch",
    "Environments",
    "EventKind",
    "FormulaSetting",
    "Globs",
    "Limits",
    "LocalEnvironment",
    "LocalRepository",
    "OAuth",
    "Overrides",
    "Routes",
    "Runtime",
    "Systems",
    "config_path",
    "load_config",
    "nearest",
    "parse_code",
    "parse_config",
]
