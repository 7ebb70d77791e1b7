"""Keeps Ctrl-C and SIGTERM out of the steps that must not be cut in two."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def held_signals(on_signal: Callable[[], object] = lambda: None) -> Iterator[None]:
    """Holds a signal back until the block ends, then hands it to the handler that was there before.

    `on_signal` tells the block to hurry. It runs between any two instructions, so it must take no lock.
    """
    if threading.current_thread() is not threading.main_thread():  # No handler runs in another.
        yield
        return
    held: list[int] = []

    def hold(number: int, frame: object) -> None:
        held.append(number)
        on_signal()

    previous = {
        number: signal.signal(number, hold)
        for number in (signal.SIGINT, signal.SIGTERM)
        if signal.getsignal(number) not in (None, signal.SIG_IGN)
    }
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        if held:
            signal.raise_signal(held[0])
