"""The pool in which runs take turns to write what repositories share."""

from dagster import DagsterInstance

from dataform_catalog.diagnostics import Code, Diagnostic


def pool_warnings(instance: DagsterInstance, pool: str) -> list[Diagnostic]:
    if _limit(instance, pool) == 1:
        return []
    message = (
        "The pool is not limited to one run, so overlapping runs can create a System or table twice, or "
        "leave it to the wrong owner."
    )
    remedy = f"Run `dagster instance concurrency set {pool} 1` on this instance."
    return [Diagnostic(Code.POOL_UNLIMITED, message, remedy, subject=pool)]


def _limit(instance: DagsterInstance, name: str) -> int | None:
    storage = instance.event_log_storage
    if not storage.supports_global_concurrency_limits:
        return None
    own = (pool.limit for pool in storage.get_pool_limits() if pool.name == name and not pool.from_default)
    return next(own, storage.get_pool_config().default_pool_limit)
