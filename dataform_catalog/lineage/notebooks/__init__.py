"""Lineage of Jupyter notebooks."""

from dataform_catalog.lineage.notebooks.reader import trace_notebook

__all__ = ["trace_notebook"]
