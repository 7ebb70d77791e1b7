import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from dataform_catalog.insight.explorer.html import render_page
from dataform_catalog_tests.graphs import graph, table, unique_key, write_graph
from dataform_catalog_tests.insight.catalogs import Drawn, large
from dataform_catalog_tests.world import resource_name, run_cli

EXAMPLE = Path(__file__).parents[2] / "dataform_catalog" / "example"
ITEMS = "#table=acme-analytics.staging.stg_order_items"
MARKUP = "</script><!--<script><img src=x onerror=alert(1)> $data & \u2028 é"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a page offline. A script error, a broken policy or any other request fails the test."""
    context = browser.new_context(offline=True, viewport={"width": 1440, "height": 900})
    faults = []

    def open_page(path, address=""):
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))
        page.goto(path.as_uri() + address)
        return page

    yield open_page
    context.close()
    assert faults == []


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    config = folder / "catalog.yaml"
    config.write_text(f"bigquery: {{tablesFile: '{EXAMPLE / 'tables.json'}'}}", encoding="utf-8")
    run_cli("sync", EXAMPLE / "graph.json", "--config", config)
    run_cli("explore", "--config", config, "--output", folder / "catalog.html")
    return folder / "catalog.html"


def written(folder, catalog):
    (path := folder / "catalog.html").write_text(render_page(catalog.graph()), encoding="utf-8")
    return path


def lit(page):
    return page.locator(".card .lit > span")


def test_both_catalogs_give_the_same_page(new_world, folder):
    pages = []
    for embedded in (False, True):
        world = new_world(embedded=embedded)
        world.tables("d.a", "d.b")
        world.release(table("d.a"), table("d.b", "select id from d.a"), unique_key("d.b", "id"))
        world.sync()
        assert world.run("explore").exit_code == 0
        pages.append((folder / "catalog.html").read_text(encoding="utf-8"))
    assert pages[0] == pages[1]
    assert "d.b:uniqueKey(id)" in pages[0]
    refused = world.run("explore", "--output", folder)
    assert (refused.exit_code, "Cannot write" in refused.stderr) == (2, True)


@pytest.mark.stack
def test_a_click_lights_the_path_and_its_link_can_be_shared(visit, example):
    page = visit(example, ITEMS)
    page.locator(".focus").get_by_text("sale_price").click()
    path = ["sale_price", "sale_price", "lifetime_value", "revenue", "gross_margin"]
    expect(lit(page)).to_have_text(path)
    expect(page.locator(".canvas .link.lit")).to_have_count(4)
    assert page.url.endswith(f"{ITEMS}&column=sale_price")
    expect(lit(visit(example, f"{ITEMS}&column=SALE_PRICE"))).to_have_text(path)
    page.go_back()
    expect(lit(page)).to_have_count(0)


@pytest.mark.stack
def test_it_works_by_keyboard_alone(visit, example):
    page = visit(example)
    page.keyboard.press("/")
    page.keyboard.type("stg_customers.email")
    page.keyboard.press("Enter")
    expect(lit(page)).to_have_count(3)
    for key in ("Tab", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("h1")).to_have_text("customer_orders")
    expect(page.locator(".focus [aria-current]")).to_be_focused()
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".focus [aria-current] > span")).to_have_text("country")
    page.keyboard.press("Escape")
    expect(lit(page)).to_have_count(0)


@pytest.mark.stack
def test_a_page_has_columns_checks_properties_and_the_last_run(visit, world, folder):
    world.configure(capabilities={"runMetadata": True})
    world.tables("d.a")
    world.release(table("d.a", description="All of it.", columns={"id": "The key."}), unique_key("d.a", "id"))
    world.dataform.invoke(resource_name("shop"), "production")
    world.sync()
    world.run("explore")
    shown = visit(folder / "catalog.html", "#table=acme.d.a").locator("main").inner_text()
    for words in (
        "All of it.",
        "The key.",
        "INT64",
        "uniqueKey(id)",
        "dataformGitCommit",
        "Last run succeeded",
    ):
        assert words in shown


@pytest.mark.stack
def test_users_text_stays_text_and_only_web_addresses_are_links(visit, folder):
    catalog, name = Drawn(), f"a&column=#% {MARKUP}"
    catalog.table(
        name, [MARKUP, "__proto__"], MARKUP, web="https://example.com/", script="javascript:alert(1)"
    )
    page = visit(written(folder, catalog))
    page.locator("nav a").click()
    page.locator(".card .column").first.click()
    expect(lit(page)).to_have_count(1)
    assert page.locator("h1").text_content() == name
    assert page.locator(".description").text_content() == MARKUP
    expect(page.locator("img")).to_have_count(0)
    expect(page.locator(".properties a")).to_have_text(["https://example.com/"])


@pytest.mark.stack
def test_a_stale_link_says_so(visit, example):
    expect(visit(example, "#table=no.such%.table").get_by_role("alert")).to_contain_text("no.such%.table")
    expect(visit(example, f"{ITEMS}&column=gone").locator("footer")).to_contain_text("has no column gone")


@pytest.mark.stack
def test_tab_leaves_the_list_from_any_result(visit, example):
    page = visit(example)
    page.get_by_role("searchbox").fill("email")
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("h1")).to_have_text("stg_customers")
    page.keyboard.press("Tab")
    expect(page.locator(".focus [aria-current]")).to_be_focused()


@pytest.mark.stack
def test_the_overview_leads_to_every_gap(visit, folder):
    catalog = Drawn()
    for index in range(30):
        catalog.table(f"t{index}", dataformLineageGaps="SQL_NOT_ANALYZED")
    page = visit(written(folder, catalog))
    page.get_by_text("18 more").press("Enter")
    expect(page.locator(".tile")).to_have_count(30)


@pytest.mark.stack
def test_a_read_that_could_not_be_traced_is_not_called_a_filter(visit, folder):
    star = table("d.all", "select * from raw.users where email is not null")
    run_cli("sync", write_graph(folder / "shop.json", graph(star)))
    run_cli("explore")
    status = visit(folder / "catalog.html", "#table=acme.raw.users&column=email").locator("footer p")
    expect(status).to_contain_text("feeds 0 columns. It is perhaps carried into 1 table")


@pytest.mark.stack
def test_a_cycle_is_drawn_once(visit, folder):
    catalog = Drawn()
    for source, target in ("ab", "bc", "cb", "ca"):
        catalog.flow(f"{source}.x", f"{target}.x")
    page = visit(written(folder, catalog), "#table=p.d.a&column=x")
    expect(page.locator(".card")).to_have_count(3)
    expect(page.locator(".canvas .link.lit")).to_have_count(4)


@pytest.mark.stack
def test_a_hub_in_a_large_catalog_draws_only_its_neighbourhood(visit, folder):
    page = visit(written(folder, large(tables=5000, columns=3, hub=1000)), "#table=p.d.t0&column=c1")
    expect(page.locator(".lineage footer")).to_contain_text("feeds 4,999 columns")
    assert page.locator("*").count() < 3000
    page.get_by_role("button", name="995 more downstream").click()
    expect(page.get_by_role("button", name="971 more downstream")).to_be_focused()
    page.get_by_role("searchbox").fill("t4999")
    expect(page.locator("nav a")).to_have_count(1)
