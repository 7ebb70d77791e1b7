"""Which repositories are gone. They lose their claims, and the cleanup removes what they left."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from dataform_catalog.config import Config
from dataform_catalog.errors import InputError
from dataform_catalog.names import RepositoryName


@dataclass(frozen=True)
class Gone:
    config: Config
    is_unlisted: Callable[[RepositoryName], bool]
    """Whether a complete, non-empty listing of its project lacks the repository."""

    def __contains__(self, name: RepositoryName) -> bool:
        return self.config.dataform.retires(name) or self.is_unlisted(name)


def require_not_retired(selected: Iterable[RepositoryName], config: Config) -> None:
    for name in filter(config.dataform.retires, selected):
        raise InputError(
            f"{name} is selected, but dataform.retired names it as gone. Retire the old repository by its "
            "whole resource name, or take this one out of dataform.local or dataform.repositories."
        )
