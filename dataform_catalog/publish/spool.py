"""A sequence kept in a temporary file, so that memory does not grow with the number of repositories."""

import logging
import pickle
import tempfile
from array import array
from collections.abc import Iterator
from itertools import pairwise
from typing import BinaryIO, Generic, TypeVar

logger = logging.getLogger(__name__)

Item = TypeVar("Item")


class Spool(Generic[Item]):
    """What the disk has no room for stays in memory. An interrupted `append` adds nothing."""

    def __init__(self) -> None:
        self._file: BinaryIO | None = None
        self._offsets = array("Q", [0])
        self._in_memory: list[Item] = []

    def append(self, item: Item) -> None:
        if not self._in_memory:
            try:
                return self._write(memoryview(pickle.dumps(item)))
            except OSError as error:
                logger.warning(
                    "Cannot write a temporary file: %s. This run uses memory instead.", error.strerror
                )
        return self._in_memory.append(item)

    def _write(self, pickled: memoryview) -> None:
        # It has no name, so nothing else can write what is unpickled here.
        self._file = self._file or tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        end = self._file.seek(self._offsets[-1]) + len(pickled)
        while pickled:
            pickled = pickled[self._file.write(pickled) :]
        self._offsets.append(end)

    def __len__(self) -> int:
        return len(self._offsets) - 1 + len(self._in_memory)

    def __iter__(self) -> Iterator[Item]:
        for start, end in pairwise(self._offsets):
            assert self._file
            self._file.seek(start)
            yield pickle.loads(self._file.read(end - start))
        yield from self._in_memory

    def __del__(self) -> None:
        if self._file:
            self._file.close()
