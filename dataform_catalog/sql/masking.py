"""SQL that is safe to show."""

from dataform_catalog.sql.tokens import BROKEN, QUOTED, STRING, keys_of, tokenize


def mask_literals(sql: str) -> str:
    """The SQL on one line, without comments, and with '…' for each string and bytes literal."""
    tokens = tokenize(sql)
    keys = keys_of(tokens)
    if BROKEN in keys:
        # Any quote could be the unclosed one, so nothing after the first is safe to show.
        del keys[min(keys.index(key) for key in (STRING, QUOTED, BROKEN) if key in keys) :]
        keys.append(BROKEN)
    parts: list[str] = []
    end = 0
    for token, key in zip(tokens, keys, strict=False):
        if parts and (token.start > end or key == BROKEN):
            parts.append(" ")
        end = token.end + 1
        parts.append("'…'" if key in (STRING, BROKEN) else " ".join(sql[token.start : end].split()))
    return "".join(parts)
