"""A sequence kept in a temporary file, so that memory does not grow with the number of repositories."""

import pickle
import tempfile
from collections.abc import Iterator
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Spool(Generic[Item]):
    def __init__(self) -> None:
        # It has no name, so nothing else can write what is unpickled here.
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._length = 0

    def append(self, item: Item) -> None:
        pickle.dump(item, self._file)
        self._length += 1

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Item]:
        """Append nothing once reading has begun."""
        self._file.seek(0)
        for _ in range(self._length):
            yield pickle.load(self._file)

    def __del__(self) -> None:
        self._file.close()
