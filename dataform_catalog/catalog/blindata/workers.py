"""A few threads that make calls side by side."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from queue import SimpleQueue
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


class Workers:
    def __init__(self, count: int) -> None:
        self._local = threading.local()
        self._pool = ThreadPoolExecutor(count, "blindata", setattr, (self._local, "is_worker", True))
        self._window = 4 * count

    def each(self, work: Callable[[T], R], items: Iterable[T]) -> Iterator[tuple[T, R]]:
        """Each item with its outcome, as they finish.

        After a failure nothing more is started, what was under way is still given, and then it is raised.
        """
        if getattr(self._local, "is_worker", False):  # Workers that wait for workers could all be waiting.
            yield from ((item, work(item)) for item in items)
            return
        waiting = iter(items)
        failure: BaseException | None = None
        running: dict[Future[R], T] = {}
        finished: SimpleQueue[Future[R]] = SimpleQueue()
        try:
            while True:
                for item in islice(waiting, 0 if failure else self._window - len(running)):
                    future = self._pool.submit(work, item)
                    running[future] = item
                    future.add_done_callback(finished.put)
                if not running:
                    break
                try:
                    future = finished.get()
                except KeyboardInterrupt as interrupt:
                    if failure:
                        raise
                    failure = interrupt  # What is under way will land, and the report must have it.
                    _cancel(running)
                    continue
                item = running.pop(future)
                if future.cancelled():
                    continue
                if error := future.exception():
                    failure = failure or error
                    _cancel(running)
                else:
                    yield item, future.result()
        finally:
            _cancel(running)
        if failure:
            raise failure

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)


def _cancel(futures: Iterable[Future[R]]) -> None:
    for future in futures:
        future.cancel()
