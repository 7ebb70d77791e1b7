"""Numbers things as they come, so that the page holds each once and names it by its position."""

from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

T = TypeVar("T", bound=Hashable)


class Numbering(Generic[T]):
    def __init__(self, first: Iterable[T] = ()) -> None:
        self.items: list[T] = []
        self._numbers: dict[T, int] = {}
        self.all(first)

    def __call__(self, item: T) -> int:
        number = self._numbers.setdefault(item, len(self.items))
        if number == len(self.items):
            self.items.append(item)
        return number

    def all(self, items: Iterable[T]) -> tuple[int, ...]:
        return tuple(map(self, items))
