"""Ctrl-C and SIGTERM stop a run's work, but never the report of what it did."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass
class Stopping:
    was_stopped: bool = False
    _is_working: bool = True

    def run(self, work: Callable[[], object]) -> None:
        """The first signal ends `work`. Later ones, and any after it, are ignored."""
        try:
            try:
                work()
            finally:
                self._is_working = False
        except KeyboardInterrupt:
            self.was_stopped = True

    def on_signal(self, number: int, frame: object) -> None:
        if self._is_working:
            self._is_working = False
            raise KeyboardInterrupt

    def exit(self, code: int) -> None:
        """Python would wait for threads that a hanging server still holds."""
        if self.was_stopped and not all(
            thread.daemon or thread is threading.current_thread() for thread in threading.enumerate()
        ):
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(code)
        sys.exit(code)


@contextmanager
def stoppable() -> Iterator[Stopping]:
    stopping = Stopping()
    previous = {
        number: signal.signal(number, stopping.on_signal)
        for number in (signal.SIGINT, signal.SIGTERM)
        if signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield stopping
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
