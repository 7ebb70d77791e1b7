"""Makes text from Git remotes, npm and compilers fit for a report."""

import re

_MAX_LENGTH = 400
_URL = re.compile(r"\b[a-z][a-z+]{1,10}://[^\s'\"]+", re.IGNORECASE)
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_STACK_FRAME = re.compile(r"\s+at ")


def without_credentials(url: str) -> str:
    """Drops the user, password and query of a URL, or of Git's `user@host:path`."""
    scheme, separator, rest = url.partition("://") if "://" in url else ("", "", url)
    # A password may hold an unescaped / or ?, so an @ ends the user unless it lies in a query.
    user = match[0] if (match := re.match(r"[^/]*\?[^/]*@|[^?]*@|[^/:]*:(?!\d+/)[^@]*@", rest)) else ""
    # Over SSH, `git` is part of the address and no secret.
    if user != "git@" or scheme.lower().startswith("http"):
        rest = rest[len(user) :]
    return scheme + separator + re.split(r"[?#]", rest)[0]


def excerpt(message: str) -> str:
    """Someone else's message on one short line, without colours, stack frames or credentials."""
    lines = [line for line in _COLOUR.sub("", message).splitlines() if not _STACK_FRAME.match(line)]
    text = _URL.sub(lambda url: without_credentials(url[0]), " ".join(" ".join(lines).split()))
    return text.rstrip(".") if len(text) <= _MAX_LENGTH else f"{text[:_MAX_LENGTH]}…"
