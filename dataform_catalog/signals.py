"""Keeps Ctrl-C and SIGTERM out of the steps that must not be cut in two."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def handled_by(handler: Callable[[int, object], None]) -> Iterator[None]:
    """For the main thread. A signal that is ignored, or handled outside Python, stays so."""
    previous = {
        number: signal.signal(number, handler)
        for number in (signal.SIGINT, signal.SIGTERM)
        if signal.getsignal(number) not in (None, signal.SIG_IGN)
    }
    try:
        yield
    finally:
        for number, former in previous.items():
            signal.signal(number, former)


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

    try:
        with handled_by(hold):
            yield
    finally:
        if held:
            signal.raise_signal(held[0])
