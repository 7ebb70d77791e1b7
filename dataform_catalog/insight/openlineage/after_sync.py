"""`capabilities.openLineage`: sends a repository's events once it has synced."""

from dataform_catalog.diagnostics import Code, Diagnostic
from dataform_catalog.errors import OutageError, SyncError
from dataform_catalog.patience import PATIENCE, Patience
from dataform_catalog.project.graph.from_project import graph_of
from dataform_catalog.project.model import Project


class Sender:
    """For one run: once the consumer is down, it is not waited for again."""

    def __init__(self, patience: Patience = PATIENCE) -> None:
        self._patience = patience
        self._outage: str | None = None

    def send(self, project: Project) -> list[Diagnostic]:
        """A failure is a warning, since the catalog is already right."""
        if not project.pipeline.config.capabilities.open_lineage:
            return []
        if (failure := self._attempt(project)) is None:
            return []
        remedy, subject = "The next sync sends them all again.", str(project.pipeline.repository)
        return [Diagnostic(Code.OPENLINEAGE_NOT_SENT, failure, remedy, subject=subject)]

    def _attempt(self, project: Project) -> str | None:
        """Why not all of its events were sent, if they were not."""
        if self._outage:
            return f"No events were sent, after an earlier repository's failure. {self._outage}"
        # Only its users wait for the OpenLineage client to be imported.
        from dataform_catalog.insight.openlineage.events import events_of
        from dataform_catalog.insight.openlineage.sending import send

        config = project.pipeline.config
        try:
            events = events_of(graph_of(project), config.open_lineage.events, config.capabilities.formulas)
            send(events, self._patience)
        except SyncError as error:
            if isinstance(error, OutageError):
                self._outage = str(error)
            return str(error)
        return None
