"""Calls to a tenant: signed, retried and side by side."""
