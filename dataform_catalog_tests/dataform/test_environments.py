import pytest
import yaml

from dataform_catalog.dataform.looks import MAX_COMPILATIONS, MAX_PAGES
from dataform_catalog.errors import InputError, OutageError
from dataform_catalog_tests.dataform.support import SHOP, codes, hosted, on, repository, tables
from dataform_catalog_tests.graphs import graph, table
from dataform_catalog_tests.standins.server import Answer


def building(*names):
    return graph(*(table(f"d.{name}") for name in names))


def of_path(path):
    return {"pipelineConfig": {"pipelineType": "DATAFORM", "path": path}}


def read(dataform, **environments):
    return hosted(dataform, environments=environments).read(SHOP)


def test_an_environment_is_its_live_compilation_even_after_a_rollback(dataform):
    dataform.release(SHOP, "production", building("live"))
    dataform.compile(SHOP, building("newer"), release_config="production")
    assert tables(read(dataform)) == {"production": ["live"]}
    assert not any(call.path.endswith("compilationResults") for call in dataform.calls)


def test_without_a_live_compilation_its_newest_is_read(dataform):
    dataform.release(SHOP, "production")
    dataform.compile(SHOP, building("old"), release_config="production")
    dataform.compile(SHOP, building("new"), release_config="production")
    dataform.compile(SHOP, building("branch"))
    assert tables(read(dataform)) == {"production": ["new"]}


def test_a_release_with_no_compilation_is_unread(dataform):
    dataform.release(SHOP, "production")
    snapshot = read(dataform)
    assert (tables(snapshot), snapshot.unread, codes(snapshot)) == (
        {},
        {"production"},
        ["COMPILATION_UNAVAILABLE"],
    )


@pytest.mark.parametrize(("order", "expected"), [(1, ["RELEASE_FAILING"]), (-1, [])])
def test_a_release_is_failing_when_its_latest_attempt_failed(dataform, order, expected):
    records = [
        {"errorStatus": {"code": 9, "message": "No https://me:hunter2@git.example"}},
        {"compilationResult": "c"},
    ]
    dataform.release(SHOP, "production", building("t"), recentScheduledReleaseRecords=records[::order])
    snapshot = read(dataform)
    assert (tables(snapshot), codes(snapshot)) == ({"production": ["t"]}, expected)
    assert "hunter2" not in repr(snapshot)


def test_filtered_and_unreadable_environments_are_unread(dataform):
    compilations = {
        name: dataform.release(SHOP, name, building(name)) for name in ("a", "dev", "production", "qa")
    }
    dataform.fail(500, on(compilations["dev"]))
    snapshot = read(dataform, exclude=["qa"])
    assert (list(tables(snapshot)), snapshot.unread) == (["production", "a"], {"dev", "qa"})
    assert codes(snapshot) == ["COMPILATION_UNAVAILABLE"]


def test_the_repository_fails_when_errors_leave_no_environment(dataform):
    dataform.release(SHOP, "production", building("t"))
    dataform.fail(500, on(":query"))
    with pytest.raises(OutageError, match=r"compilationResults\.query"):
        read(dataform)


def test_a_compilation_replaced_mid_read_is_read_again_whole(dataform):
    old = dataform.release(SHOP, "production", building("a", "b", "c", "d"))

    def replace_it(call):
        if old in call.path and call.param("pageToken"):
            dataform.delete(old)
            dataform.release(SHOP, "production", building("new"), commit="new")

    dataform.faults.append(replace_it)
    snapshot = read(dataform)
    assert (tables(snapshot), snapshot.environments[0].commit) == ({"production": ["new"]}, "new")


def test_a_live_compilation_that_stays_missing_gives_way_to_the_newest(dataform):
    dataform.compile(SHOP, building("other"), release_config="production")
    dataform.delete(dataform.release(SHOP, "production", building("live")))
    assert tables(read(dataform)) == {"production": ["other"]}


def test_default_is_the_newest_compilation_of_the_default_branch(dataform):
    dataform.add_repository(SHOP, "https://git.example/shop", "trunk")
    dataform.compile(SHOP, building("old"), git_commitish="trunk")
    dataform.compile(SHOP, building("new"), git_commitish="trunk")
    dataform.compile(SHOP, building("branch"), git_commitish="main", overrides={"schemaSuffix": "pr"})
    dataform.compile(SHOP, building("draft"), workspace="ann")
    snapshot = read(dataform)
    assert (tables(snapshot), snapshot.environments[0].whole, codes(snapshot)) == (
        {"default": ["new"]},
        True,
        [],
    )


@pytest.mark.parametrize("overrides", [{"schemaSuffix": "dev"}, {"vars": {"env": "dev"}}])
def test_differing_overrides_make_default_a_partial_read(dataform, overrides):
    dataform.compile(SHOP, building("old"))
    dataform.compile(SHOP, building("new"), overrides=overrides)
    snapshot = read(dataform)
    assert (tables(snapshot), codes(snapshot)) == ({"default": ["new"]}, ["AMBIGUOUS_ENVIRONMENT"])
    assert not snapshot.environments[0].whole


@pytest.mark.parametrize(
    ("source", "match"),
    [
        ({"workspace": "ann"}, "{workspace: ann}"),
        ({"release_config": "deleted"}, "{releaseConfig: deleted}"),
        ({"git_commitish": "pr"}, "{gitCommitish: pr}"),
        ({"overrides": of_path("etl")}, "{gitCommitish: main, pipelinePath: etl}"),
    ],
)
def test_no_other_compilation_stands_in_for_default_but_the_suggested_match_finds_it(dataform, source, match):
    dataform.compile(SHOP, building("t"), **source)
    snapshot = read(dataform)
    assert (tables(snapshot), snapshot.unread, codes(snapshot)) == ({}, {"default"}, ["NO_ENVIRONMENT"])
    assert match in snapshot.warnings[0].remedy
    assert tables(read(dataform, match={"prod": yaml.safe_load(match)})) == {"prod": ["t"]}


def test_release_configs_listed_empty_by_accident_are_an_outage(dataform):
    dataform.compile(SHOP, building("branch"))
    dataform.release(SHOP, "production", building("t"))
    dataform.fail(Answer(body={}), lambda call: call.path.endswith("releaseConfigs"))
    with pytest.raises(OutageError, match="production exists"):
        read(dataform)


def test_drafts_do_not_count_towards_the_bound_of_a_search(dataform):
    dataform.page_size = 100
    dataform.compile(SHOP, building("old"))
    for _ in range(MAX_COMPILATIONS + 1):
        dataform.compile(SHOP, graph(), workspace="ann")
    snapshot = read(dataform)
    assert (tables(snapshot), codes(snapshot)) == ({"default": ["old"]}, [])


@pytest.mark.parametrize(
    ("source", "page_size", "count", "pages"),
    [({"workspace": "ann"}, 1, MAX_PAGES, MAX_PAGES), ({"git_commitish": "pr"}, 100, MAX_COMPILATIONS, 10)],
)
def test_a_search_that_reaches_a_bound_says_so(dataform, source, page_size, count, pages):
    dataform.page_size = page_size
    dataform.compile(SHOP, building("too_old"))
    for _ in range(count):
        dataform.compile(SHOP, graph(), **source)
    [warning] = read(dataform).warnings
    assert (warning.code, "stopped at its bound" in warning.text) == ("NO_ENVIRONMENT", True)
    assert sum(map(on("compilationResults"), dataform.calls)) == pages


def test_match_takes_the_newest_compilation_that_each_environment_describes_best(dataform):
    dataform.compile(SHOP, building("old"))
    dataform.compile(SHOP, building("prod"), git_commitish="refs/heads/main")
    for _ in range(60):
        dataform.compile(SHOP, building("dev"), overrides={"vars": {"env": "dev", "day": str(dataform.now)}})
    match = {
        "production": {"gitCommitish": "main"},
        "dev": {"gitCommitish": "main", "vars": {"env": "dev"}},
        "qa": {"defaultDatabase": "acme-qa"},
    }
    snapshot = read(dataform, match=match)
    assert (tables(snapshot), snapshot.unread) == ({"production": ["prod"], "dev": ["dev"]}, {"qa"})
    assert codes(snapshot) == ["COMPILATION_UNAVAILABLE"]


def test_match_does_not_apply_to_a_repository_with_release_configs(dataform):
    dataform.release(SHOP, "live", building("t"))
    dataform.compile(SHOP, building("branch"))
    snapshot = read(dataform, match={"production": {"gitCommitish": "main"}})
    assert (tables(snapshot), snapshot.unread) == ({"live": ["t"]}, set())
    assert codes(snapshot) == ["MATCH_NOT_USED"]


def test_a_match_with_repositories_applies_to_those_alone_and_wins_a_releases_name(dataform):
    other = repository("other")
    dataform.add_repository(other)
    dataform.compile(other, building("own"))
    for name in ("production", "dev"):
        dataform.release(SHOP, name, building(name))
    dataform.compile(SHOP, building("branch"))
    match = {"production": {"repositories": ["sh*"], "gitCommitish": "main"}}
    snapshot = read(dataform, match=match)
    assert (tables(snapshot), codes(snapshot)) == ({"production": ["branch"], "dev": ["dev"]}, [])
    assert tables(hosted(dataform, environments={"match": match}).read(other)) == {"default": ["own"]}


def test_compilations_of_different_paths_are_different_environments(dataform):
    dataform.compile(SHOP, building("all"))
    for path in ("a", "b"):
        dataform.compile(SHOP, building(path), overrides=of_path(path))
    assert (tables(read(dataform)), codes(read(dataform))) == ({"default": ["all"]}, [])
    match = {"first": {"pipelinePath": "./a/"}, "whole": {"gitCommitish": "main"}}
    assert tables(read(dataform, match=match)) == {"first": ["a"], "whole": ["all"]}


def test_a_match_has_one_source(dataform):
    with pytest.raises(InputError, match="one source"):
        read(dataform, match={"production": {"gitCommitish": "main", "workspace": "ann"}})


def run_past_the_live_compilation(dataform):
    dataform.release(SHOP, "production", building("live"))
    dataform.invoke(SHOP, compilation=dataform.compile(SHOP, building("newer"), release_config="production"))


def test_a_live_compilation_that_runs_have_passed_is_read_with_the_match_to_add(dataform):
    run_past_the_live_compilation(dataform)
    dataform.invoke(SHOP, compilation=dataform.compile(SHOP, building("t"), git_commitish="pr"))
    snapshot = read(dataform)
    assert (tables(snapshot), codes(snapshot)) == ({"production": ["live"]}, ["LIVE_COMPILATION_BEHIND"])
    mended = read(dataform, match=yaml.safe_load(snapshot.warnings[0].remedy.split("`")[1]))
    assert (tables(mended), codes(mended)) == ({"production": ["newer"]}, [])


def test_a_rollback_that_has_run_is_not_behind(dataform):
    run_past_the_live_compilation(dataform)
    dataform.invoke(SHOP, "production")
    assert codes(read(dataform)) == []


@pytest.mark.parametrize("status", [403, 500])
def test_unreadable_invocations_only_skip_that_look(dataform, status):
    run_past_the_live_compilation(dataform)
    dataform.fail(status, on("workflowInvocations"))
    snapshot = read(dataform)
    assert (tables(snapshot), codes(snapshot)) == ({"production": ["live"]}, [])


def test_that_look_costs_no_call_per_invocation_and_says_what_its_bound_may_hide(dataform):
    dataform.page_size = 100
    dataform.release(SHOP, "production", building("live"))
    for _ in range(101):
        dataform.invoke(SHOP, compilation=dataform.compile(SHOP, graph(), git_commitish="pr"))
    assert codes(read(dataform)) == []
    assert len(dataform.calls) < 10
    dataform.compile(SHOP, building("newer"), release_config="production")
    assert codes(read(dataform)) == ["LIVE_COMPILATION_BEHIND"]


def test_commits_are_those_that_a_read_gives_and_fetch_no_actions(dataform):
    dataform.release(SHOP, "production", building("t"), commit="live")
    dataform.release(SHOP, "empty")
    dataform.compile(SHOP, building("t"), commit="branch")
    repositories = hosted(dataform, environments={"match": {"qa": {"repositories": ["shop"]}}})
    commits = repositories.commits(SHOP)
    assert (len(dataform.calls), commits) == (2, {"production": "live", "qa": "branch"})
    assert commits == {each.name: each.commit for each in repositories.read(SHOP).environments}
