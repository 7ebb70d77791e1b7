"""Room on Python's stack for SQL that nests as deep as the parser allows."""

import sys
import threading

from dataform_catalog.sql.tokens import MAX_DEPTH

_FRAMES_PER_LEVEL = 25


class _Headroom:
    """The recursion limit is the whole process's, so the last thread to leave puts it back."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._usual = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._usual = sys.getrecursionlimit()
                sys.setrecursionlimit(self._usual + _FRAMES_PER_LEVEL * MAX_DEPTH)
            self._users += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                sys.setrecursionlimit(self._usual)


headroom = _Headroom()
