from pathlib import Path

from dataform_catalog.bigquery.sources import open_metadata
from dataform_catalog.config import parse_config
from dataform_catalog.names import TableName
from dataform_catalog.patience import Patience

QUICK = Patience(timeout=5, attempts=3, backoff=0.001, max_wait=0.01)


def names(*dotted):
    return [TableName.parse(name) for name in dotted]


def api_config(stand_in, **settings):
    return parse_config({"bigquery": {"endpoint": stand_in.url}, **settings}, Path())


def api(stand_in, patience=QUICK, **settings):
    return open_metadata(api_config(stand_in, **settings), patience)


def read(source, dotted):
    [answer] = source.tables(names(dotted)).values()
    return answer
