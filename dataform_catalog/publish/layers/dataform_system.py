"""The System of what has no table: repositories, operations and notebooks."""

from dataform_catalog.catalog.objects import System
from dataform_catalog.catalog.systems import DATAFORM_SUBTYPE, DATAFORM_TECHNOLOGY, SystemMap
from dataform_catalog.publish.plan import Plan

DESCRIPTION = "Dataform repositories, and the operations and notebooks that build no table."


def plan_dataform_system(systems: SystemMap) -> Plan:
    plan = Plan()
    name = systems.dataform_system
    stored = systems.stored.get(name)
    plan.put(stored, stored or System(name, DATAFORM_SUBTYPE, DATAFORM_TECHNOLOGY, DESCRIPTION))
    return plan
