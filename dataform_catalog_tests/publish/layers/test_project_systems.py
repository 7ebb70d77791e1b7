import pytest

from dataform_catalog.catalog.objects import System
from dataform_catalog.catalog.systems import SystemMap
from dataform_catalog.publish.layers.project_systems import plan_project_systems
from dataform_catalog_tests.publish.layers.planning import after, codes, configured

PINNED = {"projectSystems": {"acme": "Pinned"}}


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
        pytest.param({}, {"acme": "elsewhere"}, "acme", False, {"SYSTEM_PROJECT_MISMATCH"}, id="another id"),
        pytest.param(
            {}, {"Zulu": "acme", "Alpha": "acme"}, "Alpha", False, {"AMBIGUOUS_PROJECT_SYSTEM"}, id="two"
        ),
    ],
)
def test_which_system_a_project_gets(settings, stored, used, written, warnings):
    found = [
        System(name, properties={"bigQueryProjectId": id_} if id_ else {}) for name, id_ in stored.items()
    ]
    systems = SystemMap(configured(systems=settings).systems, found)
    plan = plan_project_systems(["acme"], systems)
    assert (systems.name("acme"), codes(plan)) == (used, warnings)
    changed = {name: system.properties for name, system in after(plan, {}).items()}
    assert changed == ({used: {"bigQueryProjectId": "acme"}} if written else {})
