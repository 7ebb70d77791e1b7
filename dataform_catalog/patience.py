"""How long every client waits for a service."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Patience:
    timeout: float = 20.0
    """Seconds to wait for one answer."""
    attempts: int = 6
    """Tries of one call, the first included."""
    backoff: float = 0.25
    """Seconds before the first retry. Each later wait doubles."""
    max_wait: float = 30.0
    """The longest single wait, whatever Retry-After asks for."""


PATIENCE = Patience()
