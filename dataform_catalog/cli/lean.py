"""Saves time and memory in the commands that analyze whole projects."""

import atexit
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def lean_process() -> Iterator[None]:
    # A project has millions of records, which Python would search for cycles again and again.
    previous = gc.get_threshold()
    gc.set_threshold(100_000, 50, 50)
    atexit.register(gc.freeze)  # And several times more as it exits.
    # BigQuery's client imports these if it can, for queries. They take 70 MB, and no query is ever run.
    hidden: dict[str, Any] = {
        name: None for name in ("numpy", "pandas", "pyarrow") if name not in sys.modules
    }
    sys.modules.update(hidden)
    try:
        yield
    finally:
        gc.set_threshold(*previous)
        for name in hidden:
            del sys.modules[name]
