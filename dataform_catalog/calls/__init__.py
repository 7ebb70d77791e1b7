"""How every client calls its service: with a deadline, at a shared pace, and again after a passing fault."""

from dataform_catalog.calls.pace import Pace
from dataform_catalog.calls.retrying import Calls, Passing, retry_after

__all__ = ["Calls", "Pace", "Passing", "retry_after"]
