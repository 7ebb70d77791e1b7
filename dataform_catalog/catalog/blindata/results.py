"""Quality results, by the bulk upsert: sending one again changes nothing."""

import csv
import io
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from urllib3 import encode_multipart_formdata

from dataform_catalog.catalog.blindata import wire
from dataform_catalog.catalog.blindata.routes import route_remedy
from dataform_catalog.catalog.blindata.session import Content, Session
from dataform_catalog.catalog.blindata.writer import refusal
from dataform_catalog.catalog.objects import Result
from dataform_catalog.errors import SyncError

ROWS_PER_UPLOAD = 500


def upload(session: Session, results: Sequence[Result]) -> Iterator[str | None]:
    """For each result in turn, why it was refused, or None."""
    for start in range(0, len(results), ROWS_PER_UPLOAD):
        yield from _upload(session, results[start : start + ROWS_PER_UPLOAD])


def _upload(session: Session, results: Sequence[Result]) -> Iterator[str | None]:
    path = session.path(Result)
    content = Content(*encode_multipart_formdata({"file": ("results.csv", _as_csv(results), "text/csv")}))
    reply = session.transport.retrying(lambda: session.once("POST", path, content))
    if reply.status == 404:
        raise SyncError(f"Blindata has no route for quality results at {path}. {route_remedy(Result, None)}")
    refused = refusal(session, Result, "POST", reply)
    answer = reply.body if isinstance(reply.body, dict) else {}
    discarded = 0 if refused else answer.get(wire.DISCARDED) or len(answer.get("errors") or ())
    if discarded:
        refused = "Blindata discarded it, as it does when no check has that code"
    if len(results) > 1 and (reply.status in (400, 413) or 0 < discarded < len(results)):
        # The answer counts the bad rows without naming them.
        yield from _upload(session, results[: len(results) // 2])
        yield from _upload(session, results[len(results) // 2 :])
    else:
        yield from [refused] * len(results)


def _as_csv(results: Sequence[Result]) -> bytes:
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(wire.RESULT_COLUMNS)
    table.writerows(
        (r.check, int(not r.passed), 1, _time(r.started_at), _time(r.finished_at)) for r in results
    )
    return text.getvalue().encode(errors="replace")


def _time(moment: datetime | None) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z") if moment else ""
