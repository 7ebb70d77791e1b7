"""Reads table and routine metadata from BigQuery, or from a file."""
