"""What a question is asked of: the catalog, or a project as a sync would catalog it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from dataform_catalog.catalog.backends import open_catalog
from dataform_catalog.catalog.protocol import Catalog
from dataform_catalog.cli.inputs import explicit_config, reading_config, with_flags, with_path
from dataform_catalog.config import FormulaSetting
from dataform_catalog.errors import InputError, SyncError
from dataform_catalog.files import scratch_folder
from dataform_catalog.project.graph import Graph
from dataform_catalog.project.graph.from_catalog import load_graph, read_graph
from dataform_catalog.publish.sweep import Options, Sweep


class Source:
    def __init__(
        self,
        config: Path | None,
        project: Path | None,
        formulas: FormulaSetting | None,
        routines: bool,
        **overrides: Any,
    ) -> None:
        """Takes the values of `source_options`."""
        if project is None and (routines or any(overrides.values())):
            raise InputError(
                "--routines and compilation overrides need --project. A catalog is read as it is."
            )
        given = with_path(explicit_config(config), project, overrides) if project else reading_config(config)
        self.config = with_flags(given, formulas, routines)
        self.is_project = project is not None
        self._formulas = formulas

    @contextmanager
    def catalog(self) -> Iterator[Catalog]:
        if not self.is_project:
            if self._formulas:
                raise InputError("--formulas needs --project here. An export shows what the catalog holds.")
            with closing(open_catalog(self.config)) as catalog:
                yield catalog
            return
        # A dry run keeps its changes in memory, over a catalog that is never created.
        with scratch_folder() as nowhere:
            config = self.config.model_copy(update={"blindata": None})
            config = config.with_section("catalog", path=nowhere / "catalog.db")
            sweep = Sweep(config.with_section("sync", fail_on=()), Options(dry_run=True))
            report = sweep.run()
            for part in (*report.repositories, report.run):
                if part.error:
                    raise InputError(part.error) if part.has_bad_input else SyncError(part.error)
            yield sweep.connections.previewed

    def graph(self) -> Graph:
        if self.is_project:
            with self.catalog() as catalog:
                return load_graph(catalog, self.config)
        return read_graph(self.config, self._formulas or "full")
