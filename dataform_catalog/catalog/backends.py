"""Chooses the catalog that the configuration names."""

from collections.abc import Iterator
from contextlib import closing

from dataform_catalog.catalog.embedded.catalog import SqliteCatalog
from dataform_catalog.catalog.embedded.file import VERSION
from dataform_catalog.catalog.protocol import Catalog
from dataform_catalog.config import Config
from dataform_catalog.errors import SyncError
from dataform_catalog.patience import PATIENCE, Patience
from dataform_catalog.verdicts import Status, Verdict


def open_catalog(config: Config, patience: Patience = PATIENCE) -> Catalog:
    """It touches neither the network nor the disk until it is used."""
    if config.blindata is None:
        return SqliteCatalog(config.catalog.path)
    # Only users of Blindata wait for requests to be imported.
    from dataform_catalog.catalog.blindata.catalog import BlindataCatalog

    return BlindataCatalog(config.blindata, patience)


def check_catalog(config: Config, patience: Patience = PATIENCE) -> Iterator[Verdict]:
    """`doctor`'s checks of whichever catalog is configured. They write and create nothing."""
    if config.blindata is not None:
        from dataform_catalog.catalog.blindata.probing.probes import checks

        yield from checks(config, patience)
        return
    path, subject = config.catalog.path, "Embedded catalog"
    try:
        with closing(SqliteCatalog(path)) as catalog:
            catalog.require(())
            count = catalog.verify()
    except SyncError as error:
        yield Verdict(Status.FAIL, subject, str(error))
    else:
        state = f"can be read and written (version {VERSION})" if count else "is empty until the first sync"
        yield Verdict(Status.PASS, subject, f"{path} {state}.")
