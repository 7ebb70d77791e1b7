"""The outcome of one of `doctor`'s checks."""

from dataclasses import dataclass
from enum import Enum, auto


class Status(Enum):
    PASS = auto()
    FAIL = auto()
    UNKNOWN = auto()
    """It cannot be checked by reading."""


@dataclass(frozen=True)
class Verdict:
    status: Status
    subject: str
    detail: str = ""
    """For a failure, the cause and the remedy; for an unknown, why."""
