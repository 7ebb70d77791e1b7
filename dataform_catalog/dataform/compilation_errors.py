"""Dataform's compilation errors as records, and the warning that sums them up."""

import re
from collections.abc import Sequence

from dataform_catalog.dataform.redaction import excerpt
from dataform_catalog.dataform.snapshot import CompilationError, Reference
from dataform_catalog.diagnostics import Code, Diagnostic
from dataform_catalog.names import TableName

_MAX_FILES_NAMED = 20
_MAX_ERRORS_QUOTED = 3
# Folders may hold spaces, so all is dropped up to the last separator before a quote or a colon.
_LOCAL_FOLDER = re.compile(r"""(?<![\w:/.*])(?:[A-Za-z]:\\|/(?=\S))[^'"`:\n]*[/\\]""")
_UNRESOLVED = re.compile(r'(?:Could not resolve|Action "[^"]+" depends on) "?(.+)')
_AMBIGUOUS = re.compile(r"Ambiguous Action name: .* Did you mean one of: (?:[^,]*\.)?([^,.]+),")
_DUPLICATE = ("Duplicate action name detected", "Duplicate canonical target detected")
_PART = re.compile(r'"(database|schema|name)":\s*"([^"]+)"')


def compilation_error(file: str, message: str, target: TableName | None) -> CompilationError:
    """It has no line: the stack's lines are those of the JavaScript that Dataform generates."""
    return CompilationError(
        _LOCAL_FOLDER.sub("", file) or None,
        _LOCAL_FOLDER.sub("", excerpt(message)),
        target,
        _unresolved(message),
        ambiguous=match[1] if (match := _AMBIGUOUS.match(message)) else None,
        is_duplicate=target is not None and message.startswith(_DUPLICATE),
    )


def _unresolved(message: str) -> Reference | None:
    if not (match := _UNRESOLVED.search(message)):
        return None
    parts = dict(_PART.findall(match[1]))
    name = parts.get("name") or match[1].partition('"')[0]
    return Reference(parts.get("database"), parts.get("schema"), name)


def errors_warning(environment: str, errors: Sequence[CompilationError]) -> Diagnostic:
    by_file = {error.file or "the project": error.message for error in reversed(errors)}
    # Dataform's own entry point is blamed for what follows from a fault in another file.
    files = sorted(by_file, key=lambda file: (file == "index.js", file))
    named = [f"{file} ({by_file[file]})" for file in files[:_MAX_ERRORS_QUOTED]]
    named += files[_MAX_ERRORS_QUOTED:_MAX_FILES_NAMED]
    more = f" and {len(files) - len(named)} more files" if len(files) > len(named) else ""
    return Diagnostic(
        Code.COMPILATION_ERRORS,
        f"Environment {environment} has compilation errors in {', '.join(named)}{more}.",
        "Its other actions were read, and nothing of it is removed until you mend these.",
        subject=environment,
    )
