import pytest
from playwright.sync_api import expect

from dataform_catalog_tests.graphs import graph, operation, table, unique_key, write_graph
from dataform_catalog_tests.insight.catalogs import Drawn, large
from dataform_catalog_tests.insight.explorer.support import NARROW, lit, totals, written
from dataform_catalog_tests.world import run_cli

MARKUP = "</script><!--<script><img src=x onerror=alert(1)> $data & \u2028 é"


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


def test_a_project_gives_the_page_of_its_sync_and_stores_nothing(folder):
    path = write_graph(folder / "shop.json", graph(table("d.b", "select id + 1 as next from raw.a")))
    assert run_cli("explore", "--project", path, "--output", "project.html").exit_code == 0
    assert {file.name for file in folder.iterdir()} == {"shop.json", "project.html"}
    run_cli("sync", path)
    run_cli("explore")
    assert (folder / "project.html").read_bytes() == (folder / "catalog.html").read_bytes()


@pytest.mark.stack
class TestInABrowser:
    def test_a_table_has_columns_checks_properties_and_its_last_run(self, visit, shop):
        shown = visit(shop.page, "#table=acme.mart.people").locator("main").inner_text()
        for words in (
            "All of them.",
            "The key.",
            "INT64",
            "uniqueKey(id)",
            "dataformGitCommit",
            "Last run succeeded",
        ):
            assert words in shown

    def test_the_panel_has_all_that_is_known_of_a_column(self, visit, shop):
        page = visit(shop.page, "#table=acme.mart.people&column=domain")
        panel = page.locator(".panel")
        for words in ("STRING", "Who hosts it.", "split(contact.email, ?)"):
            expect(panel).to_contain_text(words)
        panel.get_by_role("button", name="Upstream").click()
        expect(panel.locator(".hop")).to_have_text(["contact.email → people.domaintransformed · from SQL"])
        panel.get_by_role("link", name="contact.email", exact=True).click()
        expect(panel).to_contain_text("policy tag 22")
        expect(panel.locator(".nested span")).to_have_text(["email", "address", "city", "zip"])
        expect(visit(shop.page, "#table=acme.mart.people&column=id").locator(".panel")).to_contain_text(
            "uniqueKey(id)"
        )

    def test_a_nested_field_has_its_own_description_and_path(self, visit, shop):
        page = visit(shop.page, "#table=acme.mart.people&column=contact.email")
        expect(page.locator(".panel .description")).to_have_text("Where to write.")
        page = visit(shop.page, "#table=acme.raw.users&column=contact.address.city")
        expect(page.locator(".hop", has_text="→ place")).to_contain_text("chooses or orders only")
        expect(page.locator(".stop", has_text="letters")).to_have_count(0)
        page.get_by_label("Only what carries the value").check()
        expect(page.locator(".hop", has_text="→ place")).to_have_count(0)

    def test_a_column_that_only_filters_does_not_look_unused(self, visit, shop):
        page = visit(shop.page, "#table=acme.raw.users")
        expect(page.get_by_role("row", name="age")).to_contain_text("filters 1 table")

    def test_a_gap_is_told_in_words_on_both_tables(self, visit, shop):
        page = visit(shop.page, "#table=acme.mart.everything")
        told = page.locator("main > header .notice").first
        expect(told).to_contain_text(
            "Not all columns of secret are known, so it may carry more than is shown. BigQuery was not"
        )
        expect(told.locator(".remedy")).to_contain_text("Let the sync read")
        told.get_by_role("link", name="secret").click()
        expect(page.locator("main > header .notice")).to_contain_text("leaves a gap in 1 reader: everything")

    def test_a_table_that_bigquery_described_is_not_called_unknown(self, visit, shop):
        page = visit(shop.page, "#table=acme.mart.everything")
        expect(page.locator(".notice", has_text="UNRESOLVED_COLUMN")).not_to_contain_text("was not asked")

    def test_unknown_columns_are_told_back_to_their_source(self, visit, folder):
        stars = table("d.a", "select * from raw.users"), table("d.b", "select * from d.a")
        run_cli("explore", "--project", write_graph(folder / "shop.json", graph(*stars)))
        page = visit(folder / "catalog.html", "#table=acme.d.a")
        expect(page.locator(".notice", has_text="1 reader")).to_contain_text("not all columns of users")

    def test_a_bare_read_is_no_filter(self, visit, folder):
        path = write_graph(
            folder / "shop.json", graph(table("d.a"), operation("ops.look", "select id from d.a"))
        )
        run_cli("explore", "--project", path)
        page = visit(folder / "catalog.html", "#table=acme.d.a&column=id")
        expect(page.locator(".hop small")).to_have_text(["read · from SQL"])

    def test_inferred_columns_keep_their_order_and_upstream_hops_their_formulas(self, visit, folder):
        first = table("d.a", "select cast(x as string) as z, y * 2 as c, w as m from raw.users")
        second = table("d.b", "select c + m as total from d.a")
        run_cli("explore", "--project", write_graph(folder / "shop.json", graph(first, second)))
        page = visit(folder / "catalog.html", "#table=acme.d.a")
        expect(page.locator("tbody th")).to_have_text(["z", "c", "m"])
        expect(page.locator("tbody .type")).to_have_text(["STRING", "", ""])
        page = visit(folder / "catalog.html", "#table=acme.d.b&column=total")
        expect(page.locator(".hop .formula")).to_have_text(["c = y * ?", "m = w"])

    def test_a_gap_elsewhere_is_no_all_clear(self, visit, shop):
        page = visit(shop.page, "#table=acme.mart.everything")
        totals(page).get_by_role("button", name="1 gap elsewhere could hide more").click()
        expect(page.locator(".path .notice")).to_contain_text("Gap in ops.call")

    def test_search_finds_a_policy_tag(self, visit, shop):
        page = visit(shop.page)
        page.get_by_role("searchbox").fill("policyTags/22")
        expect(page.locator("nav a")).to_contain_text(["contact.email"])

    def test_inferred_columns_say_so_and_an_untraced_read_is_no_filter(self, visit, folder):
        star = table("d.all", "select * from raw.users where email is not null")
        run_cli("sync", write_graph(folder / "shop.json", graph(star)))
        run_cli("explore")
        page = visit(folder / "catalog.html", "#table=acme.raw.users&column=email")
        expect(page.locator(".columns")).to_contain_text("These columns are inferred from SQL")
        expect(page.locator(".hop")).to_contain_text("perhaps carried")
        expect(totals(page)).to_contain_text("1 gap on the way")

    def test_the_overview_has_gaps_or_says_none_and_checks_without_a_table(self, visit, shop, example):
        expect(visit(example).locator("main")).to_contain_text("No cataloged action has a gap")
        page = visit(shop.page)
        expect(page.locator(".tile", has_text="ops.export")).to_contain_text("exports data out of BigQuery")
        expect(page.locator("section", has_text="without a table")).to_contain_text("checks.is_weekday")

    def test_a_dataset_lists_as_many_tables_as_its_button_counts(self, visit, example):
        page = visit(example)
        page.locator(".datasets").get_by_role("link", name="staging 4").click()
        expect(page.locator(".tile")).to_have_count(4)

    def test_search_finds_columns_by_description_and_shows_why(self, visit, example):
        page = visit(example)
        page.get_by_role("searchbox").fill("customer")
        country = page.locator("nav a[title$='customer_orders.country']")
        expect(country.locator("q mark")).to_have_text(["customer"])
        page.get_by_role("searchbox").fill("stg_customers")
        expect(page.locator("nav a")).to_have_count(1)

    @pytest.mark.parametrize(
        "pasted",
        ["`acme.mart.people`", "`acme`.`mart`.`people`;", "people.contact.email,", "'acme:mart.people'"],
    )
    def test_search_takes_a_pasted_name(self, visit, shop, pasted):
        page = visit(shop.page)
        page.get_by_role("searchbox").fill(pasted)
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_have_text("people")

    def test_a_narrow_page_opens_at_its_top_and_has_nothing_off_screen(self, visit, folder, example):
        page = visit(written(folder, large(tables=50, columns=40, hub=1)), "#table=p.d.t9", NARROW)
        page.locator(".properties, .columns").last.scroll_into_view_if_needed()
        page.evaluate("location.hash = '#table=p.d.t8&column=c39'")
        expect(page.locator("h1", has_text="t8")).to_be_in_viewport()
        page = visit(example, "#table=acme-analytics.reporting.customer_orders&column=email", NARROW)
        right = "all => Math.max(...all.map((one) => one.getBoundingClientRect().right))"
        assert page.locator("td, .panel *").evaluate_all(right) <= NARROW["width"]
        page.get_by_role("button", name="Tables", exact=True).click()
        page.locator("nav").get_by_text("stg_orders").click()
        expect(page.locator("nav")).to_be_hidden()

    def test_the_list_shows_the_table_of_the_page_however_long_it_is(self, visit, folder):
        path = written(folder, large(tables=300, columns=1, hub=1))
        expect(visit(path, size=NARROW).locator("h1")).to_have_text("Overview")
        expect(visit(path, "#table=p.d.t99").locator("nav [aria-current]")).to_be_in_viewport()

    def test_tables_of_one_name_are_told_apart(self, visit, folder):
        path = write_graph(folder / "shop.json", graph(table("mart.users", "select id from raw.users")))
        run_cli("explore", "--project", path)
        page = visit(folder / "catalog.html", "#table=acme.raw.users&list=down")
        expect(page.locator(".hop")).to_contain_text("raw.users → mart.users")

    def test_users_text_stays_text_and_only_web_addresses_are_links(self, visit, folder):
        catalog, name = Drawn(), f"a&column=#% {MARKUP}"
        links = {"web": "https://example.com/", "script": "javascript:alert(1)"}
        catalog.table(name, [MARKUP, "__proto__"], MARKUP, **links)
        page = visit(written(folder, catalog))
        page.get_by_role("searchbox").fill("<img (")
        page.locator("nav a").first.click()
        page.locator(".card .column").first.click()
        expect(lit(page)).to_have_count(1)
        assert page.locator("h1").text_content() == name
        assert page.locator(".description").all_text_contents() == [MARKUP, MARKUP]
        expect(page.locator("img")).to_have_count(0)
        expect(page.locator(".properties a")).to_have_text(["https://example.com/"])

    def test_a_stale_link_says_so(self, visit, shop):
        expect(visit(shop.page, "#table=no.such%.table").get_by_role("alert")).to_contain_text(
            "no.such%.table"
        )
        page = visit(shop.page, "#table=acme.raw.users&column=gone")
        expect(page.get_by_role("alert")).to_contain_text("has no column gone")

    def test_tab_leaves_the_list_from_any_result(self, visit, example):
        page = visit(example)
        page.get_by_role("searchbox").fill("email")
        for key in ("ArrowDown", "ArrowDown", "Enter"):
            page.keyboard.press(key)
        expect(page.locator("h1")).to_have_text("stg_customers")
        page.keyboard.press("Tab")
        expect(page.locator("main :focus")).to_have_count(1)
