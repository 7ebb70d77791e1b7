"""Ctrl-C and SIGTERM stop a run's work, but never the report of what it did."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from dataform_catalog.signals import handled_by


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
        others = (thread for thread in threading.enumerate() if thread is not threading.current_thread())
        if self.was_stopped and not all(thread.daemon for thread in others):
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(code)
        sys.exit(code)


@contextmanager
def stoppable() -> Iterator[Stopping]:
    stopping = Stopping()
    with handled_by(stopping.on_signal):
        yield stopping
