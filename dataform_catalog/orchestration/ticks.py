"""What a tick of the sensor or of a schedule finds out first, within the minute that Dagster gives it."""

import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from dataform_catalog.config import Config
from dataform_catalog.dataform.repositories import Repositories
from dataform_catalog.dataform.snapshot import Listing
from dataform_catalog.errors import OutageError
from dataform_catalog.patience import Patience
from dataform_catalog.wording import printable

DATAFORM_SECONDS = 45
"""How long a tick may wait for Dataform, in all."""


def hasty_repositories(config: Config, patience: Patience) -> Repositories:
    hasty = replace(
        patience, timeout=min(patience.timeout, 8), attempts=3, max_wait=min(patience.max_wait, 2)
    )
    return Repositories(config, hasty)


def list_in_time(config: Config, patience: Patience) -> Listing:
    worker = ThreadPoolExecutor(1)
    try:
        return worker.submit(hasty_repositories(config, patience).discover).result(DATAFORM_SECONDS)
    except TimeoutError:
        late = OutageError(
            f"Dataform was not listed within {DATAFORM_SECONDS} s, so no new repository was found. "
            "If this lasts, set dataform.locations, or materialize `repositories`."
        )
        listing = hasty_repositories(config.with_section("dataform", projects=()), patience).discover()
        return replace(listing, failures=listing.failures | dict.fromkeys(config.dataform.projects, late))
    finally:
        worker.shutdown(wait=False)


def report_problems(listing: Listing, log: logging.Logger) -> str:
    problems = [
        *(f"{name}: {error}" for name, error in listing.failures.items()),
        *(f"{warning.code} {warning.subject}: {warning.text}" for warning in listing.warnings),
    ]
    for problem in problems:
        log.warning(printable(problem))
    return printable(" ".join(problems))
