"""Puts the definitions together."""

from os import PathLike
from pathlib import Path

from dagster import Definitions

from dataform_catalog.config import Config, load_config
from dataform_catalog.orchestration.assets import build_assets
from dataform_catalog.orchestration.automation import build_schedules, build_sensor
from dataform_catalog.orchestration.jobs import CLEANUP_JOB, DISCOVERY_JOB, SYNC_JOB
from dataform_catalog.orchestration.resources import build_services
from dataform_catalog.orchestration.session import SESSION_KEY, build_session
from dataform_catalog.patience import PATIENCE, Patience


def build_definitions(
    config: Config | PathLike[str] | str | None = None, *, patience: Patience = PATIENCE
) -> Definitions:
    """The definitions for a configuration or its path, by default the one that the command line finds.

    They set no default executor, so `Definitions.merge` leaves a code location's own in place.
    Building them makes no network call and compiles nothing.
    """
    if not isinstance(config, Config):
        config = load_config(None if config is None else Path(config))
    return Definitions(
        assets=build_assets(patience),
        jobs=[SYNC_JOB, DISCOVERY_JOB, CLEANUP_JOB],
        sensors=[build_sensor(config, patience)],
        schedules=build_schedules(config, patience),
        resources={**build_services(config), SESSION_KEY: build_session(config, patience)},
    )
