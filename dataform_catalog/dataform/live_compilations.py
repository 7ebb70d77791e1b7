"""Finds release configurations whose runs have moved past their live compilation.

An orchestrator that compiles a release configuration and invokes the result never makes it live.
"""

from contextlib import suppress
from functools import cache
from itertools import takewhile

from dataform_catalog.dataform.api import last_segment
from dataform_catalog.dataform.compilation import Reading
from dataform_catalog.dataform.connection import Message
from dataform_catalog.dataform.invocations import RECENT_INVOCATIONS, Invocations, compilation_id
from dataform_catalog.dataform.looks import Compilations
from dataform_catalog.dataform.matches import pipeline_path
from dataform_catalog.diagnostics import Code
from dataform_catalog.errors import SyncError


def warn_of_live_compilations(invocations: Invocations, reading: Reading) -> None:
    repository = invocations.compilations.repository
    for name in (environment.name for environment in reading.environments):
        with suppress(SyncError):  # The sync needs nothing of this look.
            if sign := _sign_of_being_behind(invocations, name):
                match = f"{name}: {{repositories: [{repository.id}], releaseConfig: {name}}}"
                reading.warn(
                    Code.LIVE_COMPILATION_BEHIND,
                    name,
                    f"The live compilation of {name} was read, but {sign}.",
                    f"Unless that is a rollback, add `{match}` to dataform.environments.match.",
                )


def _sign_of_being_behind(invocations: Invocations, name: str) -> str | None:
    compilations, released = invocations.compilations, invocations.environments.released
    live_ids = {name: last_segment(release.release_compilation_result) for name, release in released.items()}
    if not live_ids.get(name):
        return None
    live = compilations.get(live_ids[name])
    has_newer = cache(lambda: _has_newer(compilations, name, live))
    for invocation in invocations.newest_first():
        ran = compilation_id(invocation)
        if ran == live_ids[name]:
            return None
        # Learning the environment of each of an orchestrator's invocations would cost a call.
        if not (invocations.scheduled_environment(invocation) or ran in live_ids.values() or has_newer()):
            return None
        if ran and invocations.environment_of(invocation) == name:
            return "its newest invocation ran a newer one" if _is_newer(compilations.get(ran), live) else None
    if invocations.look.hides(RECENT_INVOCATIONS) and has_newer():
        return f"it has a newer one, which may have run before the {RECENT_INVOCATIONS} newest invocations"
    return None


def _has_newer(compilations: Compilations, name: str, live: Message) -> bool:
    later = takewhile(lambda result: _made(result) > _made(live), compilations.newest_first())
    return any(last_segment(result.release_config) == name and _is_newer(result, live) for result in later)


def _is_newer(result: Message, live: Message) -> bool:
    return _made(result) > _made(live) and pipeline_path(result) == pipeline_path(live)


def _made(result: Message) -> int:
    return int(result.create_time.ToNanoseconds())
