"""`doctor`'s checks of a Blindata tenant. They only read."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial

from dataform_catalog.catalog.blindata import assumptions, wire
from dataform_catalog.catalog.blindata.assumptions import CANNOT_ADAPT, Judgement, Tenant
from dataform_catalog.catalog.blindata.openapi import Document
from dataform_catalog.catalog.blindata.routes import is_page, route_remedy, unlistable
from dataform_catalog.catalog.blindata.session import Session
from dataform_catalog.catalog.blindata.wire import PREFIX, RESOURCES
from dataform_catalog.catalog.objects import Check, Entity, Field, Flow, Result, Routine, Suite, System
from dataform_catalog.config import Blindata, Capabilities, Config
from dataform_catalog.errors import SyncError
from dataform_catalog.patience import PATIENCE, Patience
from dataform_catalog.verdicts import Status, Verdict

SAMPLE = {"size": "100", **wire.WITH_PROPERTIES}


def checks(config: Config, patience: Patience = PATIENCE) -> Iterator[Verdict]:
    """Nothing if the catalog is the embedded one."""
    if config.blindata is None:
        return
    subject = "sign-in"
    try:
        with closing(Session(config.blindata, patience)) as session:
            tenant = Tenant(session)
            tenant.samples[System] = tenant.page(System, SAMPLE).get("content") or []
            yield Verdict(
                Status.PASS, "Blindata sign-in", f"{session.host} takes the credentials and tenant."
            )
            document = _document(config.blindata, patience)
            for subject, probe in _probes(tenant, _kinds(config.capabilities), document):
                status, detail = probe()
                yield Verdict(status, f"Blindata {subject}", detail)
    except SyncError as error:  # It would meet every later probe too.
        yield Verdict(Status.FAIL, f"Blindata {subject}", str(error))


def _kinds(capabilities: Capabilities) -> list[type]:
    kinds: list[type] = [Entity, Field, Routine]
    kinds += [Flow] if capabilities.lineage else []
    kinds += [Suite, Check] if capabilities.quality_checks else []
    return kinds + ([Result] if capabilities.quality_checks and capabilities.run_metadata else [])


def _probes(
    tenant: Tenant, kinds: list[type], document: Document | None
) -> Iterator[tuple[str, Callable[[], Judgement]]]:
    for kind in kinds:
        yield (
            RESOURCES[kind].label,
            partial(_upload_route if kind is Result else _route, tenant, kind, document),
        )
    yield "OpenAPI document", partial(_compare, tenant, kinds, document)
    if Flow in tenant.samples:
        yield "flow key", partial(assumptions.flow_key, tenant)
    yield "whole objects", partial(assumptions.whole_objects, tenant)
    yield "filters", partial(assumptions.filters, tenant)
    yield "name matching", partial(assumptions.matching, tenant)
    yield "properties in lists", partial(assumptions.list_properties, tenant)
    yield "paging", partial(assumptions.paging, tenant)
    yield "errors and times", partial(assumptions.errors_and_times, tenant)
    if Check in tenant.samples:
        yield "scores", partial(assumptions.full_score, tenant)


def _document(settings: Blindata, patience: Patience) -> Document | None:
    # In a session of its own, since a refusal here says nothing about the API.
    with closing(
        Session(settings, Patience(patience.timeout, attempts=2, backoff=patience.backoff))
    ) as session:
        try:
            reply = session.get(wire.OPENAPI_PATH)
        except SyncError:
            return None
    return (
        Document(reply.body) if reply.ok and isinstance(reply.body, dict) and "paths" in reply.body else None
    )


def _route(tenant: Tenant, kind: type, document: Document | None) -> Judgement:
    session = tenant.session
    reply = session.get(session.path(kind), SAMPLE)
    if not is_page(reply):
        return Status.FAIL, str(
            unlistable(session, kind, reply, document.routes_like(kind) if document else ())
        )
    tenant.samples[kind] = reply.body.get("content") or []
    return assumptions.names(tenant, kind)


def _upload_route(tenant: Tenant, kind: type, document: Document | None) -> Judgement:
    route = tenant.session.path(kind).removeprefix(PREFIX)
    if document and document.has(route):
        return Status.PASS, f"The OpenAPI document lists {route}."
    if document and (others := document.routes_like(kind)):
        return Status.FAIL, f"The OpenAPI document does not list {route}. {route_remedy(kind, others[0])}"
    return Status.UNKNOWN, f"Only a write can find {route}, and no OpenAPI document lists it."


def _compare(tenant: Tenant, kinds: list[type], document: Document | None) -> Judgement:
    if document is None:
        return Status.UNKNOWN, f"There is none at {wire.OPENAPI_PATH}, so no verb that writes can be checked."
    # A route that does not answer has had its own line.
    routes = {kind: tenant.session.path(kind).removeprefix(PREFIX) for kind in (System, *kinds)}
    found = [d for kind in tenant.samples for d in document.differences(kind, routes[kind])]
    if faults := [detail for status, detail in found if status is Status.FAIL]:
        return Status.FAIL, f"It says that {'; '.join(faults)}. {CANNOT_ADAPT}"
    if found:
        return Status.UNKNOWN, f"It says that {'; '.join(detail for _, detail in found)}."
    return Status.PASS, "It agrees with the routes, verbs and attributes that a sync uses."
