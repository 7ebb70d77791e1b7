import pytest

from dataform_catalog_tests.standins.bigquery import BigQueryStandIn


@pytest.fixture
def bigquery():
    with BigQueryStandIn() as stand_in:
        yield stand_in
