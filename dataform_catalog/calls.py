"""How every client calls its service: with a deadline, at a shared pace, and again after a passing fault."""

import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, TypeVar

import tenacity
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from dataform_catalog.patience import Patience

T = TypeVar("T")


class Passing(NamedTuple):
    """A failure that the next try may not meet."""

    throttled: bool = False
    """The service is well, and asks for fewer calls."""
    retry_after: float | None = None


def retry_after(headers: Mapping[str, str]) -> float | None:
    with suppress(KeyError, InvalidHeader):
        return Retry().parse_retry_after(headers["Retry-After"])
    return None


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


@dataclass(frozen=True, slots=True)
class _Ended:
    value: Any = None
    error: BaseException | None = None


_Ending = SimpleQueue[_Ended | None]
_Job = tuple[Callable[[], Any], _Ending]


class _Threads:
    """Unlike an executor's, they do not hold up the exit. They are reused, as starting one is slow."""

    IDLE_SECONDS = 1

    def __init__(self) -> None:
        self._jobs: SimpleQueue[_Job] = SimpleQueue()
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
                self._do(*self._jobs.get(timeout=self.IDLE_SECONDS))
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


class Calls:
    """One client's calls to one service. Its threads share it."""

    def __init__(
        self,
        patience: Patience,
        passing: Callable[[BaseException], Passing | None] = lambda error: None,
        pace: Pace | None = None,
    ) -> None:
        """`passing` tells the errors that are worth another try."""
        self.patience = patience
        self.failure: BaseException | None = None
        """What `give_up` was told."""
        self._passing = passing
        self._pace = pace or Pace()
        self._given_up = threading.Event()
        self._grace = 0.0
        self._threads = _Threads()
        self._last_success = 0.0
        self._under_way: set[_Ending] = set()
        self._backoff = tenacity.wait_exponential(patience.backoff) + tenacity.wait_random(
            0, patience.backoff
        )
        self._after_faults = tenacity.Retrying(
            retry=tenacity.retry_if_exception(lambda error: self._is_throttled(error) is False),
            stop=tenacity.stop_after_attempt(patience.attempts)
            | tenacity.stop_before_delay(patience.attempts * patience.timeout + patience.max_wait),
            wait=self._wait,
            sleep=self._sleep,
            reraise=True,
        )
        self._while_throttled = self._after_faults.copy(
            retry=tenacity.retry_if_exception(lambda error: self._is_throttled(error) is True),
            stop=self._is_shut_out,
        )

    def call(self, send: Callable[[], T]) -> T:
        return self.retrying(lambda: self.bounded(send))

    def retrying(
        self, attempt: Callable[[], T], is_spent: Callable[[BaseException, int], bool] | None = None
    ) -> T:
        """Raises the last error once the tries are spent. A throttled try does not count as one.

        `is_spent` can end them early, given the last error and the number of tries.
        """
        policy = self._after_faults
        if is_spent is not None:
            usual = policy.stop
            policy = policy.copy(
                stop=lambda state: usual(state) or is_spent(_error(state), state.attempt_number)
            )
        answer: T = policy(self._while_throttled, attempt)
        self._last_success = time.monotonic()
        return answer

    def bounded(self, send: Callable[[], T]) -> T:
        """One try, in its turn. Raises `TimeoutError` unless it ends within the patience's timeout."""
        self._await_turn()
        try:
            answer = self._within_timeout(send)
        except Exception as error:
            if (passing := self._passing(error)) and passing.throttled:
                asked = self.patience.backoff if passing.retry_after is None else passing.retry_after
                self._pace.slow_down(min(asked, self.patience.max_wait))
            raise
        self._pace.speed_up()
        return answer

    def give_up(self, failure: BaseException, grace: float = 0) -> None:
        """Every waiting and later call raises the first such failure. Those under way get `grace` seconds."""
        if self.failure is None:
            self._grace, self.failure = grace, failure
            self._given_up.set()
            for ending in self._under_way.copy():
                ending.put(None)

    def raise_failure(self) -> None:
        if self.failure is not None:
            raise self.failure.with_traceback(None) from None

    def _await_turn(self) -> None:
        while (wait := self._pace.take_turn()) > 0:
            self._sleep(wait)
            if time.monotonic() >= self._pace.paused_until:
                break

    def _within_timeout(self, send: Callable[[], T]) -> T:
        """A socket's timeout restarts with each byte, so the call gets a thread that can be left behind."""
        ending: _Ending = SimpleQueue()
        self._under_way.add(ending)
        try:
            self.raise_failure()
            self._threads.run(send, ending)
            ended = ending.get(timeout=self.patience.timeout)
            while ended is None:
                ended = ending.get(timeout=self._grace)
        except Empty:
            self.raise_failure()
            raise TimeoutError(f"No whole answer in {self.patience.timeout:g} seconds") from None
        finally:
            self._under_way.discard(ending)
        if ended.error is not None:
            raise ended.error
        answer: T = ended.value
        return answer

    def _sleep(self, seconds: float) -> None:
        self._given_up.wait(seconds)
        self.raise_failure()

    def _is_throttled(self, error: BaseException) -> bool | None:
        """None for an error that will not pass."""
        passing = None if error is self.failure else self._passing(error)
        return passing.throttled if passing else None

    def _wait(self, state: tenacity.RetryCallState) -> float:
        passing = self._passing(_error(state)) or Passing()
        if passing.throttled and passing.retry_after:
            return 0  # The pace holds the pause.
        return min(max(self._backoff(state), passing.retry_after or 0), self.patience.max_wait)

    def _is_shut_out(self, state: tenacity.RetryCallState) -> bool:
        """While other calls get through, this one's turn will come."""
        silence = time.monotonic() - max(state.start_time, self._last_success)
        return state.attempt_number >= self.patience.attempts and silence > self.patience.throttled


def _error(state: tenacity.RetryCallState) -> BaseException:
    error = state.outcome.exception() if state.outcome else None
    assert error is not None
    return error
