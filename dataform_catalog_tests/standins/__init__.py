"""Loopback stand-ins for Dataform, BigQuery and Blindata, built from their published contracts."""

from dataform_catalog.patience import Patience

QUICK = Patience(timeout=10, backoff=0.001, max_wait=0.05)
"""The real clients' patience, without the waits."""
