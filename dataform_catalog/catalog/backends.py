"""Chooses the catalog that the configuration names."""

from dataform_catalog.catalog.protocol import Catalog
from dataform_catalog.catalog.sqlite import SqliteCatalog
from dataform_catalog.config import Config
from dataform_catalog.patience import PATIENCE, Patience


def open_catalog(config: Config, patience: Patience = PATIENCE) -> Catalog:
    """It touches neither the network nor the disk until it is used."""
    if config.blindata is None:
        return SqliteCatalog(config.catalog.path)
    # Only users of Blindata wait for requests to be imported.
    from dataform_catalog.catalog.blindata.catalog import BlindataCatalog

    return BlindataCatalog(config.blindata, patience)
