"""The one retry policy."""

import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple, TypeVar

import tenacity
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from dataform_catalog.calls.deadline import Deadline
from dataform_catalog.calls.pace import Pace
from dataform_catalog.patience import Patience

T = TypeVar("T")
IsSpent = Callable[[BaseException, int], bool]


class Passing(NamedTuple):
    """A failure that the next try may not meet."""

    throttled: bool = False
    """The service is well, and asks for fewer calls."""
    retry_after: float | None = None


def retry_after(headers: Mapping[str, str]) -> float | None:
    with suppress(KeyError, InvalidHeader, ValueError, OverflowError):
        return Retry().parse_retry_after(headers["Retry-After"])
    return None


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
        self._deadline = Deadline(patience.timeout)
        self._last_success = 0.0
        self._backoff = tenacity.wait_exponential(patience.backoff) + tenacity.wait_random(
            0, patience.backoff
        )
        self._after_faults = tenacity.Retrying(
            retry=tenacity.retry_if_exception(self._is_fault),
            stop=tenacity.stop_after_attempt(patience.attempts)
            | tenacity.stop_before_delay(patience.attempts * patience.timeout + patience.max_wait),
            wait=self._wait,
            sleep=self._sleep,
            reraise=True,
        )
        self._while_throttled = self._after_faults.copy(
            retry=tenacity.retry_if_exception(self._is_throttled),
            stop=self._is_shut_out,
        )

    def call(self, send: Callable[[], T]) -> T:
        return self.retrying(lambda: self.bounded(send))

    def retrying(self, attempt: Callable[[], T], is_spent: IsSpent = lambda error, tries: False) -> T:
        """Raises the last error once the tries are spent. A throttled try does not count as one.

        `is_spent` can end them early, given the last error and the number of tries.
        """
        try:
            answer = attempt()  # Nearly all succeed, and the policy would add a fifth to their CPU.
        except Exception as error:
            answer = self._policy(is_spent)(self._while_throttled, _after(error, attempt))
        self._last_success = time.monotonic()
        return answer

    def bounded(self, send: Callable[[], T]) -> T:
        """One try, in its turn. Raises `TimeoutError` unless it ends within the patience's timeout."""
        self._await_turn()
        try:
            answer = self._deadline.run(send)
        except TimeoutError:
            self.raise_failure()
            raise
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
            self.failure = failure
            self._given_up.set()
            self._deadline.cut_short(grace)

    def raise_failure(self) -> None:
        if self.failure is not None:
            raise self.failure.with_traceback(None) from None

    def _policy(self, is_spent: IsSpent) -> tenacity.Retrying:
        usual = self._after_faults.stop
        return self._after_faults.copy(
            stop=lambda state: usual(state) or is_spent(_error(state), state.attempt_number)
        )

    def _await_turn(self) -> None:
        while (wait := self._pace.take_turn()) > 0:
            self._sleep(wait)
            if time.monotonic() >= self._pace.paused_until:
                break

    def _sleep(self, seconds: float) -> None:
        self._given_up.wait(seconds)
        self.raise_failure()

    def _is_fault(self, error: BaseException) -> bool:
        passing = self._passing(error)
        return error is not self.failure and passing is not None and not passing.throttled

    def _is_throttled(self, error: BaseException) -> bool:
        passing = self._passing(error)
        return error is not self.failure and passing is not None and passing.throttled

    def _wait(self, state: tenacity.RetryCallState) -> float:
        passing = self._passing(_error(state)) or Passing()
        if passing.throttled and passing.retry_after:
            return 0  # The pace holds the pause.
        return min(max(self._backoff(state), passing.retry_after or 0), self.patience.max_wait)

    def _is_shut_out(self, state: tenacity.RetryCallState) -> bool:
        """While other calls get through, this one's turn will come."""
        silence = time.monotonic() - max(state.start_time, self._last_success)
        return state.attempt_number >= self.patience.attempts and silence > self.patience.throttled


def _after(error: Exception, attempt: Callable[[], T]) -> Callable[[], T]:
    """`attempt`, whose first try has already been made and raised `error`."""
    made = [error]

    def again() -> T:
        if made:
            raise made.pop()
        return attempt()

    return again


def _error(state: tenacity.RetryCallState) -> BaseException:
    error = state.outcome.exception() if state.outcome else None
    assert error is not None
    return error
