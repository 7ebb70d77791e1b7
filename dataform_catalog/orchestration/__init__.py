"""Drives the steps of a sync from Dagster. It holds no catalog rule."""

from dataform_catalog.orchestration.location import build_definitions

__all__ = ["build_definitions"]
