"""How long every client waits for a service."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Patience:
    timeout: float = 20.0
    """Seconds for one try, from connecting to the last byte."""
    attempts: int = 6
    """Tries of one call, the first included."""
    backoff: float = 0.25
    """Seconds before the first retry. Each later wait doubles."""
    max_wait: float = 30.0
    """The longest single wait, whatever Retry-After asks for."""

    @property
    def throttled(self) -> float:
        """Seconds for which a service may throttle every call. Quotas are commonly counted by the minute."""
        return 2 * self.max_wait


PATIENCE = Patience()
