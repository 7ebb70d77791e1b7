import pytest

from dataform_catalog.catalog.objects import System
from dataform_catalog.catalog.systems import SystemMap
from dataform_catalog.errors import SyncError
from dataform_catalog.publish.layers.dataform_system import plan_dataform_system
from dataform_catalog.publish.layers.project_systems import plan_project_systems
from dataform_catalog_tests.publish.layers.planning import after, codes, configured

PINNED = {"projectSystems": {"acme": "Pinned"}}


def catalog_with(*stored, **settings):
    return SystemMap(configured(systems=settings).systems, stored)


@pytest.mark.parametrize(
    ("settings", "stored", "used", "written", "warnings"),
    [
        pytest.param({}, {}, "acme", True, set(), id="created"),
        pytest.param(
            {"projectSystemNamePattern": "BQ {projectId} {x}"}, {}, "BQ acme {x}", True, set(), id="pattern"
        ),
        pytest.param(PINNED, {}, "Pinned", True, set(), id="a pinned one is created"),
        pytest.param(PINNED, {"Pinned": None, "Carrier": "acme"}, "Pinned", True, set(), id="pinned first"),
        pytest.param({}, {"acme": None, "Carrier": "acme"}, "Carrier", False, set(), id="then by project id"),
        pytest.param({}, {"acme": None}, "acme", True, set(), id="then by name"),
        pytest.param({}, {"acme": ""}, "acme", True, set(), id="an empty id counts as none"),
        pytest.param({}, {"acme": "elsewhere"}, "acme", False, {"SYSTEM_PROJECT_MISMATCH"}, id="another id"),
        pytest.param(
            {}, {"Zulu": "acme", "Alpha": "acme"}, "Alpha", False, {"AMBIGUOUS_PROJECT_SYSTEM"}, id="two"
        ),
    ],
)
def test_which_system_a_project_gets(settings, stored, used, written, warnings):
    found = (
        System(name, properties={} if id_ is None else {"bigQueryProjectId": id_})
        for name, id_ in stored.items()
    )
    systems = catalog_with(*found, **settings)
    plan = plan_project_systems(["acme"], systems)
    assert (systems.name("acme"), codes(plan)) == (used, warnings)
    changed = {name: system.properties for name, system in after(plan, {}).items()}
    assert changed == ({used: {"bigQueryProjectId": "acme"}} if written else {})


def test_a_project_outside_systems_create_gets_no_new_system_but_may_reuse_one():
    with pytest.raises(SyncError, match="other has no System"):
        plan_project_systems(["acme", "other"], catalog_with(create=["ac*"]))
    assert plan_project_systems(["acme", "other"], catalog_with(System("other"), create=["ac*"])).size == 2


def test_the_dataform_system_is_a_service_under_the_configured_name():
    system = after(plan_dataform_system(catalog_with(dataformSystem="Pipelines")), {})["Pipelines"]
    assert (system.subtype, system.technology) == ("SERVICE", "Google Dataform")


def test_a_systems_description_and_technology_are_written_only_at_creation():
    systems = catalog_with(
        System("acme", "ARCHIVE", "Other", "Edited", {"bigQueryProjectId": "acme"}),
        System("Google Dataform", "JOB", "Other", "Edited"),
    )
    assert plan_project_systems(["acme"], systems).size == plan_dataform_system(systems).size == 0
