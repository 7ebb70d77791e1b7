"""Quality results, by the bulk upsert: sending one again changes nothing."""

import csv
import io
from collections.abc import Sequence
from datetime import UTC, datetime

from urllib3 import encode_multipart_formdata

from dataform_catalog.catalog.blindata import wire
from dataform_catalog.catalog.blindata.calling.client import Client, Content, RefusedError
from dataform_catalog.catalog.blindata.calling.routes import check_written, route_remedy
from dataform_catalog.catalog.objects import Result
from dataform_catalog.errors import SyncError

ROWS_PER_UPLOAD = 500


def upload(client: Client, results: Sequence[Result]) -> list[str | None]:
    """For each result in turn, why it was refused, or None."""
    try:
        discarded = _send(client, results)
        refusal = "Blindata discarded it, as it does when no check has that code" if discarded else None
        concerns_some = 0 < discarded < len(results)
    except RefusedError as refused:
        refusal, concerns_some = str(refused), refused.status in (400, 413, 500)
    if concerns_some and len(results) > 1:  # The answer counts the bad rows without naming them.
        half = len(results) // 2
        return upload(client, results[:half]) + upload(client, results[half:])
    return [refusal] * len(results)


def _send(client: Client, results: Sequence[Result]) -> int:
    """How many were discarded."""
    path = client.path(Result)
    content = Content(*encode_multipart_formdata({"file": ("results.csv", _as_csv(results), "text/csv")}))
    reply = client.for_one_object(lambda: client.once("POST", path, content))
    if reply.status == 404:
        raise SyncError(f"Blindata has no route for quality results at {path}. {route_remedy(Result, None)}")
    check_written(client, Result, "POST", reply)
    answer = reply.body if isinstance(reply.body, dict) else {}
    return int(answer.get(wire.DISCARDED) or len(answer.get("errors") or ()))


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
