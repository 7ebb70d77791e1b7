"""A limit on the time of a whole call.

A socket's timeout restarts with each byte, so each call runs in a thread that can be left behind.
"""

import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")

_IDLE_SECONDS = 1


class _Ended(NamedTuple):
    value: Any = None
    error: BaseException | None = None


_Ending = SimpleQueue[_Ended | None]
"""Where a caller waits. None tells it that the deadline was cut short."""


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._grace: float | None = None
        self._threads = _Threads()
        self._under_way: set[_Ending] = set()

    def run(self, send: Callable[[], T]) -> T:
        """Raises `TimeoutError` unless the call ends in time."""
        ending: _Ending = SimpleQueue()
        self._under_way.add(ending)
        try:
            if self._grace is not None:
                raise TimeoutError("No time is left")
            self._threads.run(send, ending)
            ended = ending.get(timeout=self._seconds)
            while ended is None:
                ended = ending.get(timeout=self._grace)
        except Empty:
            raise TimeoutError(f"No whole answer in {self._seconds:g} seconds") from None
        finally:
            self._under_way.discard(ending)
        if ended.error is not None:
            raise ended.error
        answer: T = ended.value
        return answer

    def cut_short(self, grace: float) -> None:
        """The calls under way get `grace` more seconds, and no other starts."""
        self._grace = grace
        for ending in self._under_way.copy():
            ending.put(None)


class _Threads:
    """Unlike an executor's, they do not hold up the exit. They are reused, as starting one is slow."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[tuple[Callable[[], Any], _Ending]] = SimpleQueue()
        self._idle: SimpleQueue[bool] = SimpleQueue()  # A semaphore's lock can be left held by Ctrl-C.

    def run(self, send: Callable[[], Any], ending: _Ending) -> None:
        if not self._claim_idle():
            threading.Thread(target=self._work, daemon=True).start()
        self._jobs.put((send, ending))

    def _claim_idle(self) -> bool:
        with suppress(Empty):
            return self._idle.get_nowait()
        return False

    def _work(self) -> None:
        while True:
            try:
                self._do(*self._jobs.get(timeout=_IDLE_SECONDS))
            except Empty:
                if self._claim_idle():  # Otherwise a job is on its way.
                    return

    def _do(self, send: Callable[[], Any], ending: _Ending) -> None:
        try:
            ended = _Ended(send())
        except BaseException as error:
            ended = _Ended(error=error)
        self._idle.put(True)
        ending.put(ended)
