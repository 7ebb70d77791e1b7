"""SQL that is safe to show."""

from dataform_catalog.lineage.parsing.tokens import BROKEN, STRING, keys_of, tokenize


def mask_literals(sql: str) -> str:
    """The SQL on one line, without comments, and with '…' for each string and bytes literal."""
    tokens = tokenize(sql)
    parts, end = [], 0
    for token, key in zip(tokens, keys_of(tokens), strict=True):
        if parts and (token.start > end or key == BROKEN):
            parts.append(" ")
        end = token.end + 1
        parts.append("'…'" if key in (STRING, BROKEN) else " ".join(sql[token.start : end].split()))
    return "".join(parts)
