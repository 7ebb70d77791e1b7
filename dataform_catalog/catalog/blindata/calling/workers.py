"""A few threads that make calls side by side."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from queue import SimpleQueue
from typing import TypeVar

from dataform_catalog.catalog.blindata.calling.transport import Transport
from dataform_catalog.errors import OutageError
from dataform_catalog.signals import held_signals

T = TypeVar("T")
R = TypeVar("R")


class Workers:
    def __init__(self, count: int, transport: Transport) -> None:
        self._local = threading.local()
        self._pool = ThreadPoolExecutor(count, "blindata", setattr, (self._local, "is_worker", True))
        self._window = 4 * count
        self._transport = transport

    def map(self, work: Callable[[T], R], items: Iterable[T]) -> list[tuple[T, R]]:
        """Each item with its outcome, in any order."""
        outcomes: list[tuple[T, R]] = []
        self.run(work, items, lambda item, outcome: outcomes.append((item, outcome)))
        return outcomes

    def run(self, work: Callable[[T], R], items: Iterable[T], on_done: Callable[[T, R], object]) -> None:
        """After a failure or a signal nothing more starts, but `on_done` hears of what was under way."""
        if getattr(self._local, "is_worker", False):  # Workers that wait for workers could all be waiting.
            for item in items:
                on_done(item, work(item))
            return
        waiting = iter(items)
        failure: BaseException | None = None
        running: dict[Future[R], T] = {}
        finished: SimpleQueue[Future[R] | None] = SimpleQueue()
        with held_signals(lambda: finished.put(None)):
            while True:
                for item in islice(waiting, 0 if failure else self._window - len(running)):
                    started = self._pool.submit(work, item)
                    running[started] = item
                    started.add_done_callback(finished.put)
                if not running:
                    break
                try:
                    if (future := finished.get()) is None:
                        self._transport.stop(
                            OutageError("The run was interrupted. The next one finishes it.")
                        )
                        self._transport.calls.raise_failure()
                    elif future.cancelled():
                        del running[future]
                    else:
                        on_done(running.pop(future), future.result())
                except BaseException as error:
                    failure = failure or error
                    for other in running:
                        other.cancel()
        if failure:
            raise failure
        self._transport.calls.raise_failure()

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
