import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from dataform_catalog_tests.insight.explorer.support import WIDE, sync_shop
from dataform_catalog_tests.world import World, run_cli

EXAMPLE = Path(__file__).parents[3] / "dataform_catalog" / "example"
OFF_THE_NETWORK = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFF_THE_NETWORK)


@pytest.fixture
def visit(browser):
    """Opens a page offline. A script error, a broken policy or any other request fails the test."""
    context = browser.new_context(offline=True)
    faults = []

    def open_page(path, address="", size=WIDE):
        page = context.new_page()
        page.set_viewport_size(size)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))
        page.goto(path.as_uri() + address)
        return page

    yield open_page
    context.close()
    assert faults == []


@pytest.fixture(scope="session")
def example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    config = folder / "catalog.yaml"
    config.write_text(f"bigquery: {{tablesFile: '{EXAMPLE / 'tables.json'}'}}", encoding="utf-8")
    run_cli("sync", EXAMPLE / "graph.json", "--config", config)
    run_cli("explore", "--config", config, "--output", folder / "catalog.html")
    return folder / "catalog.html"


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """The page of a Blindata catalog, and the graph that `impact` asks."""
    with World(tmp_path_factory.mktemp("shop")) as world:
        return sync_shop(world)
