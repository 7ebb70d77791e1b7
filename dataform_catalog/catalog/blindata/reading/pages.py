"""Whole listings from pages, with no trust in page sizes, filters or a catalog that holds still."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil
from typing import NamedTuple

from dataform_catalog.catalog.blindata import wire
from dataform_catalog.catalog.blindata.calling.client import Client
from dataform_catalog.catalog.blindata.calling.routes import is_page, unlistable
from dataform_catalog.catalog.blindata.calling.workers import Workers
from dataform_catalog.catalog.blindata.decode import Row, is_bare, to_row
from dataform_catalog.catalog.blindata.directory import Directory
from dataform_catalog.catalog.blindata.wire import Filters
from dataform_catalog.catalog.objects import EntityKey
from dataform_catalog.errors import SyncError

PAGE_SIZE = 1000
MAX_REREADS = 4

Keep = Callable[[Row], bool]


class Search(NamedTuple):
    """Two ways to the same rows: one wide listing, or several narrow ones. The fewer calls win."""

    wide: Filters
    narrow: Sequence[Filters] = ()


def by_dataset(
    keys: Iterable[EntityKey],
    systems: Mapping[str, str],
    wide: Callable[[str], Filters],
    narrow: Callable[[EntityKey], Filters],
) -> list[Search]:
    """One search for each dataset, which can also be made table by table. `systems` are uuids by name."""
    searches: dict[tuple[str, ...], tuple[Filters, list[Filters]]] = {}
    for key in sorted(set(keys)):
        if uuid := systems.get(key.system):
            filters = wire.in_system(uuid) | wide(key.schema)
            _, tables = searches.setdefault(tuple(filters.values()), (filters, []))
            tables.append(wire.in_system(uuid) | narrow(key))
    return [Search(*search) for search in searches.values()]


@dataclass
class _Page:
    filters: Filters
    total: int
    count: int
    """Pages in the listing."""
    uuids: tuple[str, ...]
    rows: list[Row]
    """Those worth keeping."""


_Fetch = Callable[[Filters, int], _Page]


class Pages:
    def __init__(self, client: Client, workers: Workers, directory: Directory) -> None:
        self._client = client
        self._workers = workers
        self._directory = directory
        self.whole_lists: set[type] = set()
        """The kinds whose lists are known to leave nothing out."""

    def rows(self, kind: type, searches: Sequence[Search], keep: Keep) -> list[Row]:
        """The rows that `keep` accepts, each once."""
        fetch = partial(self._fetch, kind, keep)
        firsts: list[_Page] = []
        narrower: list[Filters] = []
        for _, (page, others) in self._workers.map(partial(_start, fetch), searches):
            firsts.append(page)
            narrower += others
        firsts += [page for _, page in self._workers.map(lambda filters: fetch(filters, 0), narrower)]
        # Where filters are ignored, every search is the same listing.
        listings = [[first] for first in {(page.total, page.uuids): page for page in firsts}.values()]
        later = [(pages, number) for pages in listings for number in range(1, pages[0].count)]
        for (pages, _), page in self._workers.map(lambda job: fetch(job[0][0].filters, job[1]), later):
            pages.append(page)
        shifted = [pages for pages in listings if not _held_still(pages)]
        listings += [pages for _, pages in self._workers.map(partial(_reread, fetch), shifted)]
        return list({row.uuid: row for pages in listings for page in pages for row in page.rows}.values())

    def glance(self, kind: type) -> None:
        """Reads one page, for what it shows about lists."""
        self._fetch(kind, lambda row: False, {}, 0)

    def _fetch(self, kind: type, keep: Keep, filters: Filters, number: int) -> _Page:
        def read_row(raw: object) -> Row | None:
            if isinstance(raw, dict) and isinstance(raw.get("uuid"), str):
                return to_row(kind, raw, self._directory)
            return None

        query = {**filters, **wire.WITH_PROPERTIES, "page": str(number), "size": str(PAGE_SIZE)}
        reply = self._client.sorted_page(kind, query, read_row)
        if not is_page(reply):
            raise unlistable(self._client, kind, reply)
        rows, total = reply.body.get("content") or [], reply.body["totalElements"]
        if not all(rows) or reply.body.get("number", number) != number:
            raise SyncError(
                f"GET {self._client.path(kind)} gave another page than was asked for, or rows without "
                "a uuid. Check blindata.routes and blindata.attributes, and run `dataform-catalog doctor`."
            )
        if not all(is_bare(kind, row) for row in rows):
            self.whole_lists.add(kind)
        count = reply.body.get("totalPages") or ceil(total / (reply.body.get("size") or len(rows) or 1))
        return _Page(filters, total, count, tuple(row.uuid for row in rows), list(filter(keep, rows)))


def _start(fetch: _Fetch, search: Search) -> tuple[_Page, Sequence[Filters]]:
    """The first page of the cheaper way, and the listings that this way has besides."""
    if len(search.narrow) == 1:
        return fetch(search.narrow[0], 0), ()
    wide = fetch(search.wide, 0)
    if not search.narrow or wide.count - 1 <= len(search.narrow):
        return wide, ()
    narrow = fetch(search.narrow[0], 0)
    return (narrow, search.narrow[1:]) if narrow.total < wide.total else (wide, ())


def _held_still(pages: list[_Page]) -> bool:
    totals = {page.total for page in pages}
    return len(pages) == 1 or totals == {len(_uuids(pages))}


def _reread(fetch: _Fetch, pages: list[_Page]) -> list[_Page]:
    """A row that slid between two pages would look missing, and be created a second time.

    Read in order, a listing that only grows skips nothing. One that shrank is read once more.
    """
    seen, again = _uuids(pages), []
    for _ in range(MAX_REREADS):
        in_order = [fetch(pages[0].filters, 0)]
        while len(in_order) < in_order[-1].count and in_order[-1].uuids:
            in_order.append(fetch(pages[0].filters, len(in_order)))
        again += in_order
        totals, uuids = [page.total for page in in_order], _uuids(in_order)
        if totals == sorted(totals) and (len(uuids) >= totals[0] or uuids <= seen):
            break
        seen |= uuids
    return again


def _uuids(pages: list[_Page]) -> set[str]:
    return {uuid for page in pages for uuid in page.uuids}
