"""Hands events to the transport that the OpenLineage client is configured with."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import requests
from openlineage.client import OpenLineageClient, event_v2
from openlineage.client.transport.http import HttpTransport

from dataform_catalog.calls import Calls, Passing, retry_after
from dataform_catalog.errors import InputError, OutageError, SyncError
from dataform_catalog.insight.openlineage.events import Event
from dataform_catalog.patience import PATIENCE, Patience

_SETTINGS = "OPENLINEAGE_URL, or the transport in openlineage.yml"
_CONCERN_ONE_EVENT = (400, 409, 413, 422)
_ONLY_RUNS = " A consumer that takes only RunEvents needs `--events run`, or openLineage.events: run."


class _Log(logging.Handler):
    """Keeps the client's log off the terminal, since it can quote a key or a URL's password."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.tells_of_loss = False

    def emit(self, record: logging.LogRecord) -> None:
        # These two drop an event with only a warning; the asynchronous transports log an error.
        drops = record.name.endswith((".composite", ".gcplineage"))
        self.tells_of_loss |= drops or record.levelno >= logging.ERROR


def send(events: Iterable[Event], patience: Patience = PATIENCE) -> int:
    """How many were sent. Raises `SyncError` unless that is all."""
    # The transport has retries of its own, but none for a rate limit.
    calls = Calls(replace(patience, timeout=3 * patience.timeout), _throttled)
    sent, refusals, hint = 0, [], ""
    with _captured_log() as log:
        client = _open_client()
        log.tells_of_loss = False
        try:
            for event in events:
                hint = _hint(event)
                if status := _emit(calls, client, event):
                    refusals.append(f"{event.job.name} with {status}")
                else:
                    sent += 1
        finally:
            is_flushed = _close(calls, client)
    if refusals:
        raise SyncError(
            f"The OpenLineage consumer took {sent} events and refused {len(refusals)}, such as "
            f"{refusals[0]}. Its log has the reasons.{hint}"
        )
    if log.tells_of_loss or not is_flushed:
        raise OutageError(
            f"The OpenLineage transport {client.transport.kind} did not deliver every event. "
            f"Check that the consumer is up, and {_SETTINGS}.{hint}"
        )
    return sent


def _open_client() -> OpenLineageClient:
    try:
        client = OpenLineageClient()
    except Exception as error:  # Each transport fails in its own way, and may quote its settings.
        raise InputError(
            f"The OpenLineage client cannot use its settings ({type(error).__name__}). Check {_SETTINGS}."
        ) from None
    if client.transport.kind == "noop":
        raise InputError("The OpenLineage client is switched off. Unset OPENLINEAGE_DISABLED.")
    if client.transport.kind == "console" and not (client.config.transport or {}).get("type"):
        raise InputError(f"The OpenLineage client has nowhere to send to. Set {_SETTINGS}.")
    if isinstance(client.transport, HttpTransport):
        client.transport.session.hooks["response"].append(_refuse_lossy_redirect)
    return client


def _refuse_lossy_redirect(response: requests.Response, **_: object) -> None:
    """These are followed without the event, and a sign-in page then answers 200."""
    if response.status_code in (301, 302, 303):
        raise requests.HTTPError(response=response)


def _emit(calls: Calls, client: OpenLineageClient, event: Event) -> int | None:
    """The status with which this one event was refused, if it was."""
    try:
        calls.call(partial(client.emit, event))
    except Exception as error:
        response = error.response if isinstance(error, requests.HTTPError) else None
        if response is not None and response.status_code in _CONCERN_ONE_EVENT:
            return response.status_code
        raise OutageError(
            f"Sending OpenLineage events stopped at {event.job.name}: {_why(error, event)}"
        ) from None
    return None


def _why(error: Exception, event: Event) -> str:
    """Never the error's own text, which holds the URL."""
    remedy = f"Check that it is up, and {_SETTINGS}."
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"the consumer answered {error.response.status_code}. Check the key, and {_SETTINGS}."
    if isinstance(error, requests.exceptions.RetryError):
        return f"the consumer kept answering with a server error. {remedy}{_hint(event)}"
    if isinstance(error, requests.RequestException | TimeoutError):
        return f"the consumer could not be reached, or did not answer in time. {remedy}"
    cause = error.strerror if isinstance(error, OSError) and error.strerror else type(error).__name__
    return f"the transport failed ({cause}). Check {_SETTINGS}."


def _hint(event: Event) -> str:
    return _ONLY_RUNS if isinstance(event, event_v2.JobEvent) else ""


def _close(calls: Calls, client: OpenLineageClient) -> bool:
    """Whether all that the transport had queued has left."""
    try:
        return calls.bounded(client.close) is not False
    except Exception:
        return False


def _throttled(error: BaseException) -> Passing | None:
    response = error.response if isinstance(error, requests.HTTPError) else None
    if response is not None and response.status_code == 429:
        return Passing(throttled=True, retry_after=retry_after(response.headers))
    return None


@contextmanager
def _captured_log() -> Iterator[_Log]:
    logger, log = logging.getLogger("openlineage"), _Log()
    propagated, logger.propagate = logger.propagate, False
    logger.addHandler(log)
    try:
        yield log
    finally:
        logger.removeHandler(log)
        logger.propagate = propagated
