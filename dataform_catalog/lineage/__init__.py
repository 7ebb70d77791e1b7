"""Table and column lineage of BigQuery SQL. `trace` is public, and the rest is internal."""

from dataform_catalog.lineage.result import Trace
from dataform_catalog.lineage.routines import definitions
from dataform_catalog.lineage.tracer import trace, trace_body, trace_script
from dataform_catalog.sql.masking import mask_literals

__all__ = ["Trace", "definitions", "mask_literals", "trace", "trace_body", "trace_script"]
