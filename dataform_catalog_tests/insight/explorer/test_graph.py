import re

import pytest
from playwright.sync_api import expect

from dataform_catalog_tests.insight.catalogs import Drawn, large
from dataform_catalog_tests.insight.explorer.support import NARROW, WIDE, lit, totals, written

pytestmark = pytest.mark.stack

ITEMS = "#table=acme-analytics.staging.stg_order_items"


def test_a_click_lights_the_path_and_its_link_can_be_shared(visit, example):
    page = visit(example, ITEMS)
    page.locator(".focus").get_by_text("sale_price").click()
    path = ["sale_price", "sale_price", "lifetime_value", "revenue", "gross_margin"]
    expect(lit(page)).to_have_text(path)
    expect(page.locator(".canvas .line.lit")).to_have_count(4)
    expect(totals(page)).to_contain_text("No gaps on the way")
    assert page.url.endswith(f"{ITEMS}&column=sale_price")
    expect(lit(visit(example, f"{ITEMS}&column=SALE_PRICE"))).to_have_text(path)
    page.go_back()
    expect(lit(page)).to_have_count(0)


def test_it_works_by_keyboard_alone(visit, example):
    page = visit(example)
    page.keyboard.press("/")
    page.keyboard.type("stg_customers.email")
    page.keyboard.press("Enter")
    expect(lit(page)).to_have_count(3)
    for key in ("Tab", "Tab", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("h1")).to_have_text("customer_orders")
    expect(page.locator(".focus [aria-current]")).to_be_focused()
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".focus [aria-current] > span")).to_have_text("country")
    page.keyboard.press("Escape")
    expect(lit(page)).to_have_count(0)


def test_a_lit_path_shows_its_gaps_on_cards_and_in_the_totals(visit, shop):
    page = visit(shop.page, "#table=acme.mart.letters&column=email")
    expect(totals(page)).to_contain_text(re.compile(r"\d gaps on the way"))
    page.get_by_role("group", name="ops.export").get_by_role("button", name="1 gap").click()
    expect(page.locator(".stop", has_text="ops.export")).to_contain_text("exports data out of BigQuery")


def test_every_line_says_what_it_joins_and_why_it_is_believed(visit, shop):
    page = visit(shop.page, "#table=acme.mart.letters&column=id")
    line = page.get_by_role("img", name="people.id → letters.id: copied · from SQL")
    expect(line.locator("title")).to_have_count(1)
    page.keyboard.press("Escape")
    expect(page.get_by_role("img", name="letters → Mailer: another job's flow")).to_have_count(1)


def test_an_operation_has_a_graph(visit, shop):
    page = visit(shop.page)
    page.locator("nav").get_by_text("ops.archive").click()
    expect(page.locator(".card .head strong")).to_have_text(["letters", "ops.archive", "archive"])
    expect(page.locator(".canvas .line")).to_have_count(2)


def test_the_list_of_an_operation_has_its_gap_and_gives_no_all_clear(visit, shop):
    panel = visit(shop.page, "#table=Google Dataform.acme.shop.ops.call&list=down").locator(".panel")
    expect(panel).to_contain_text("It calls a routine")
    expect(panel).not_to_contain_text("No gaps")


def test_lines_hops_and_the_legend_give_the_evidence(visit, folder):
    catalog = Drawn()
    for target, evidence in (("b", "SQL"), ("c", "RUNTIME"), ("d", "DEPENDENCY")):
        catalog.flow("a", target, dataformActionId=f"dataform:p/eu/r:p.d.{target}", dataformEvidence=evidence)
    page = visit(written(folder, catalog), "#table=p.d.a&list=down")
    words = ["from SQL", "from run history", "from a dependency"]
    for shown in (".canvas .line title", ".hop small", ".legend li:has(svg)"):
        expect(page.locator(shown)).to_contain_text(words)


def test_a_cycle_is_drawn_once(visit, folder):
    catalog = Drawn()
    for source, target in ("ab", "bc", "cb", "ca"):
        catalog.flow(f"{source}.x", f"{target}.x")
    page = visit(written(folder, catalog), "#table=p.d.a&column=x")
    expect(page.locator(".card")).to_have_count(3)
    expect(page.locator(".canvas .line.lit")).to_have_count(4)


def test_a_hub_draws_a_few_tables_counts_all_others_and_offers_the_list(visit, folder):
    page = visit(written(folder, large(tables=2000, columns=3, hub=500)), "#table=p.d.t0&column=c1")
    expect(totals(page)).to_contain_text("1,999 tables, 1,999 columns")
    assert page.locator("*").count() < 5000
    for _ in range(2):
        drawn = page.locator(".card:not(.focus, .bundle)").count()
        expect(page.locator(".bundle .head")).to_have_text(f"Also downstream: {1999 - drawn:,} tables")
        page.get_by_role("button", name="Draw more").click()
    assert page.locator(".card").count() > drawn + 2
    assert page.locator(".canvas").bounding_box()["height"] < 2000
    page.get_by_role("button", name="List all").click()
    expect(page.locator(".path ol > .rest")).to_have_text("1,979 more")


def test_many_columns_between_two_tables_share_a_line(visit, folder):
    catalog = Drawn()
    for index in range(40):
        catalog.flow("events.data", f"flat.c{index}")
    page = visit(written(folder, catalog), "#table=p.d.events&column=data")
    expect(page.locator(".canvas .line")).to_have_count(1)
    page.get_by_role("button", name="40 columns on the path").click()
    expect(page.locator(".canvas .line")).to_have_count(40)


def test_back_and_a_shared_link_keep_what_was_opened(visit, folder):
    path = written(folder, large(tables=30, columns=20, hub=30))
    page = visit(path, "#table=p.d.t0")
    page.get_by_role("button", name="Draw more").click()
    page.locator(".focus").get_by_role("button", name="8 more columns").click()
    opened, address = page.locator(".canvas").inner_text(), page.url.removeprefix(path.as_uri())
    page.locator(".card:not(.focus) a.head").first.click()
    expect(page.locator("h1")).not_to_have_text("t0")
    page.go_back()
    for each in (page, visit(path, address)):
        expect(each.locator(".focus .column")).to_have_count(20)
        assert each.locator(".canvas").inner_text() == opened


@pytest.mark.parametrize("size", [WIDE, NARROW], ids=["wide", "narrow"])
def test_back_returns_to_the_same_place_in_a_long_list(visit, folder, size):
    page = visit(written(folder, large(tables=30, columns=2, hub=30)), "#table=p.d.t0&list=down", size)
    last = page.locator(".stop h4 a").last
    last.click()
    expect(page.locator("h1")).not_to_have_text("t0")
    page.go_back()
    expect(last).to_be_in_viewport()


@pytest.mark.parametrize("size", [WIDE, NARROW], ids=["wide", "narrow"])
def test_a_column_comes_into_view_from_the_list_and_by_arrow_key(visit, folder, size):
    page = visit(written(folder, large(tables=6, columns=80, hub=1)), "#table=p.d.t0&open=card:p.d.t0", size)
    page.locator(".columns").get_by_text("c77", exact=True).click()
    chosen = page.locator(".focus [aria-current]")
    expect(chosen).to_be_in_viewport(ratio=1)
    chosen.focus()
    for _ in range(5):
        page.keyboard.press("ArrowRight")
    expect(page.get_by_role("group", name="p.d.t5").locator(":focus")).to_be_in_viewport(ratio=1)


def test_long_names_wrap_and_are_not_cut(visit, folder):
    catalog, start = Drawn(), "bulk_update_trainee_uploads_airbyte_reconciliation_"
    catalog.flow(f"{start}apply.{start}id", f"{start}register.{start}key")
    page = visit(written(folder, catalog), f"#table=p.d.{start}apply&column={start}id")
    cut = "all => all.filter((one) => one.scrollWidth > one.clientWidth + 1).length"
    assert page.locator(".card :is(.head, .column), nav a, .hop").evaluate_all(cut) == 0
