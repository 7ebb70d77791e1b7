"""`doctor`'s checks of a Blindata tenant. They only read."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial

from dataform_catalog.catalog.blindata import wire
from dataform_catalog.catalog.blindata.attributes import UNKNOWN_NAME
from dataform_catalog.catalog.blindata.calling.client import Client
from dataform_catalog.catalog.blindata.calling.routes import is_page, route_remedy, unlistable
from dataform_catalog.catalog.blindata.probing import assumptions
from dataform_catalog.catalog.blindata.probing.assumptions import CANNOT_ADAPT, Tenant
from dataform_catalog.catalog.blindata.probing.openapi import Document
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
    subject = "Blindata sign-in"
    try:
        with closing(Client(config.blindata, patience)) as client:
            tenant = Tenant(client)
            tenant.samples[System] = tenant.page(System, SAMPLE).get("content") or []
            yield Verdict(Status.PASS, subject, f"{client.host} takes the credentials and tenant.")
            document = _document(config.blindata, patience)
            for name, probe in _probes(tenant, _kinds(config.capabilities), document):
                subject = f"Blindata {name}"
                yield probe(subject)
    except SyncError as error:  # It would meet every later probe too.
        yield Verdict(Status.FAIL, subject, str(error))


def _kinds(capabilities: Capabilities) -> list[type]:
    kinds: list[type] = [Entity, Field, Routine]
    kinds += [Flow] if capabilities.lineage else []
    kinds += [Suite, Check] if capabilities.quality_checks else []
    return kinds + ([Result] if capabilities.quality_checks and capabilities.run_metadata else [])


def _probes(
    tenant: Tenant, kinds: list[type], document: Document | None
) -> Iterator[tuple[str, Callable[[str], Verdict]]]:
    for kind in kinds:
        yield (
            RESOURCES[kind].label,
            partial(_upload_route if kind is Result else _route, tenant, kind, document),
        )
    yield "OpenAPI document", partial(_compare, tenant, document)
    if document:
        yield "attribute names", partial(_attribute_names, tenant, document)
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
    # With a client of its own, since a refusal here says nothing about the API.
    with closing(
        Client(settings, Patience(patience.timeout, attempts=2, backoff=patience.backoff))
    ) as client:
        try:
            reply = client.get(wire.OPENAPI_PATH)
        except SyncError:
            return None
    return (
        Document(reply.body) if reply.ok and isinstance(reply.body, dict) and "paths" in reply.body else None
    )


def _route(tenant: Tenant, kind: type, document: Document | None, subject: str) -> Verdict:
    client = tenant.client
    reply = client.page(kind, SAMPLE)
    if not is_page(reply):
        return Verdict(
            Status.FAIL,
            subject,
            str(unlistable(client, kind, reply, document.routes_like(kind) if document else ())),
        )
    tenant.samples[kind] = reply.body.get("content") or []
    return assumptions.names(tenant, kind, bool(_attributes(tenant, kind, document)), subject)


def _upload_route(tenant: Tenant, kind: type, document: Document | None, subject: str) -> Verdict:
    route = _route_of(tenant, kind)
    if document and document.has(route):
        return Verdict(Status.PASS, subject, f"The OpenAPI document lists {route}.")
    if document and (others := document.routes_like(kind)):
        return Verdict(
            Status.FAIL,
            subject,
            f"The OpenAPI document does not list {route}. {route_remedy(kind, others[0])}",
        )
    return Verdict(
        Status.UNKNOWN, subject, f"Only a write can find {route}, and no OpenAPI document lists it."
    )


def _compare(tenant: Tenant, document: Document | None, subject: str) -> Verdict:
    if document is None:
        return Verdict(
            Status.UNKNOWN,
            subject,
            f"There is none at {wire.OPENAPI_PATH}, so no verb that writes can be checked.",
        )
    # A route that does not answer has had its own line.
    found = [d for kind in tenant.samples for d in document.differences(kind, _route_of(tenant, kind))]
    if faults := [detail for status, detail in found if status is Status.FAIL]:
        return Verdict(Status.FAIL, subject, f"It says that {'; '.join(faults)}. {CANNOT_ADAPT}")
    if found:
        return Verdict(Status.UNKNOWN, subject, f"It says that {'; '.join(detail for _, detail in found)}.")
    return Verdict(Status.PASS, subject, "It agrees with the routes and verbs that a sync uses.")


def _attribute_names(tenant: Tenant, document: Document, subject: str) -> Verdict:
    names, faults, renamed, note = tenant.client.names, [], {}, ""
    documented = {kind: taken for kind in tenant.samples if (taken := _attributes(tenant, kind, document))}
    for kind, taken in documented.items():
        guesses = names.guess(kind, taken)
        lacking = [name for name in RESOURCES[kind].needed if name not in taken]
        if kind is Flow and wire.PROPERTIES in lacking and wire.PROPERTIES not in guesses:
            lacking.remove(wire.PROPERTIES)
            note = " Flows hold no properties, so theirs go in marked lines of their descriptions."
        if lacking:
            others = sorted(names.theirs(kind, name) for name in taken if name not in RESOURCES[kind].names)
            listed = ", ".join(names.theirs(kind, name) for name in lacking)
            fault = f"{_route_of(tenant, kind)} takes no {listed}"
            faults.append(f"{fault}, but {', '.join(others)}" if others else fault)
            renamed[kind] = dict.fromkeys(lacking, UNKNOWN_NAME) | guesses
    if faults:
        return Verdict(
            Status.FAIL,
            subject,
            f"The OpenAPI document says that {'; '.join(faults)}. {names.remedy(renamed)}",
        )
    if undocumented := [RESOURCES[kind].label for kind in tenant.samples if kind not in documented]:
        return Verdict(
            Status.UNKNOWN, subject, f"The OpenAPI document has none for {', '.join(undocumented)}.{note}"
        )
    return Verdict(Status.PASS, subject, f"The OpenAPI document has all that a sync needs.{note}")


def _attributes(tenant: Tenant, kind: type, document: Document | None) -> list[str]:
    taken = dict.fromkeys(document.attributes(_route_of(tenant, kind)) if document else ())
    return list(tenant.client.names.received(kind, taken))


def _route_of(tenant: Tenant, kind: type) -> str:
    return tenant.client.path(kind).removeprefix(PREFIX)
