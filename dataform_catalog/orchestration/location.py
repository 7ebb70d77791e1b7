"""Puts the definitions together."""

from os import PathLike
from pathlib import Path

from dagster import Definitions

from dataform_catalog.config import Config, load_config
from dataform_catalog.orchestration.assets import build_assets
from dataform_catalog.orchestration.jobs import build_jobs
from dataform_catalog.orchestration.keys import RUN_RESOURCE, Keys
from dataform_catalog.orchestration.resources import build_services
from dataform_catalog.orchestration.run_state import build_run_state
from dataform_catalog.orchestration.schedules import build_schedules
from dataform_catalog.orchestration.sensor import build_sensor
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
    keys = Keys(config.dagster.name)
    jobs = build_jobs(keys)
    resources = {**build_services(config), RUN_RESOURCE: build_run_state(config, patience)}
    return Definitions(
        assets=build_assets(config, patience),
        jobs=list(jobs.values()),
        sensors=[build_sensor(config, patience, jobs)],
        schedules=build_schedules(config, patience, jobs),
        resources={keys.name(plain): resource for plain, resource in resources.items()},
    )
