"""The code location."""

from dagster import Definitions, in_process_executor

from dataform_catalog.orchestration import build_definitions

# The executor is for runs launched from the asset graph, which belong to no job of ours.
defs = Definitions.merge(build_definitions(), Definitions(executor=in_process_executor))
