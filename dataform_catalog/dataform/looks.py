"""Bounded looks at a repository's newest compilations and invocations, listed only as far as needed."""

from collections.abc import Callable, Collection, Iterator
from functools import partial

from dataform_catalog.dataform.api import DataformApi, Page, last_segment
from dataform_catalog.dataform.api_actions import translate_result
from dataform_catalog.dataform.compilation import Compilation
from dataform_catalog.dataform.connection import Message
from dataform_catalog.errors import SyncError
from dataform_catalog.names import RepositoryName

MAX_COMPILATIONS = 1000
MAX_PAGES = 200
"""Drafts count towards no other bound, and every edit in a workspace makes one."""


class Look:
    """A listing, newest first and without drafts."""

    def __init__(
        self, pages: Callable[[], Iterator[Page]], is_draft: Callable[[Message], bool], max_pages: int
    ) -> None:
        self._list_pages = pages
        self._is_draft = is_draft
        self._max_pages = max_pages
        self.restart()

    def restart(self) -> None:
        self._pages = self._list_pages()
        self._pages_left = self._max_pages
        self._listed: list[Message] = []
        self._has_ended = False
        self._failure: SyncError | None = None

    def newest(self, limit: int) -> Iterator[Message]:
        for index in range(limit):
            while index == len(self._listed):
                if self._has_ended or not self._pages_left:
                    return
                self._turn_page()
            yield self._listed[index]

    def hides(self, limit: int) -> bool:
        """Whether there is more than `newest(limit)` gave, once that has been read to its end."""
        return len(self._listed) > limit or not self._has_ended

    def _turn_page(self) -> None:
        if self._failure:
            raise self._failure  # A listing that failed must not pass for one that ended.
        try:
            page = next(self._pages)
            self._listed += [item for item in page.items if not self._is_draft(item)]
        except SyncError as error:
            self._failure = error
            raise
        self._has_ended = page.is_last
        self._pages_left -= 1


class Compilations:
    """A workspace's compilations are drafts, unless it is one of `workspaces`."""

    def __init__(
        self, api: DataformApi, repository: RepositoryName, workspaces: Collection[str], max_pages: int
    ) -> None:
        self.api = api
        self.repository = repository
        self.workspaces = workspaces
        self.drafts: dict[str, Message] = {}
        """The newest one listed of each workspace."""
        self.look = Look(partial(api.compilations, repository), self._is_draft, max_pages)
        self._by_id: dict[str, Message] = {}

    def newest_first(self, limit: int = MAX_COMPILATIONS) -> Iterator[Message]:
        for result in self.look.newest(limit):
            self._by_id.setdefault(last_segment(result.name), result)
            yield result

    def get(self, id_: str) -> Message:
        if id_ not in self._by_id:
            self._by_id[id_] = self.api.compilation(self.repository, id_)
        return self._by_id[id_]

    def read(self, id_: str) -> Compilation:
        # Fetched even if it was listed: nothing promises that a listing carries the errors.
        result = self._by_id[id_] = self.api.compilation(self.repository, id_)
        actions = self.api.compiled_actions(self.repository, id_)
        return translate_result(result, actions, self.repository.project)

    def _is_draft(self, result: Message) -> bool:
        workspace = last_segment(result.workspace)
        if is_draft := bool(workspace) and workspace not in self.workspaces:
            self.drafts.setdefault(workspace, result)
        return is_draft
