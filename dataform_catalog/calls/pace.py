"""The pace that all calls to one service share."""

import threading
import time


class Pace:
    """When the next call may start. Threads that backed off apart would keep hitting a rate limit."""

    def __init__(self) -> None:
        self.paused_until = 0.0
        self._lock = threading.Lock()
        self._next_start = 0.0
        self._interval = 0.0

    def take_turn(self) -> float:
        """The seconds to wait before a call."""
        with self._lock:
            now = time.monotonic()
            start = max(now, self.paused_until, self._next_start)
            self._next_start = start + self._interval
        return start - now

    def slow_down(self, pause: float) -> None:
        """Every call waits out the pause, and later ones are spaced by a part of it."""
        with self._lock:
            now = time.monotonic()
            if now >= self.paused_until:  # Calls that were throttled together count once.
                self._interval = min(max(1.25 * self._interval, min(pause, 1) / 50), pause / 4)
            self.paused_until = max(self.paused_until, now + pause)

    def speed_up(self) -> None:
        with self._lock:
            self._interval *= 0.99
