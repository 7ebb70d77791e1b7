"""SQL that is safe to show."""

from collections.abc import Container

from dataform_catalog.sql.tokens import BROKEN, LOOKAHEAD, NUMBER, QUOTED, STRING, Tokens

_LITERALS = frozenset({STRING, NUMBER, "TRUE", "FALSE"})


def mask(sql: str) -> str:
    """The SQL with `?` for every literal and without comments. NULL is no value, and stays."""
    return _masked(sql, _LITERALS, "?", keeps_lines=True)


def mask_literals(sql: str) -> str:
    """The SQL on one line, without comments, and with '…' for each string and bytes literal."""
    return _masked(sql, (STRING,), "'…'", keeps_lines=False)


def _masked(sql: str, hidden: Container[str], mark: str, keeps_lines: bool) -> str:
    tokens = Tokens([sql])
    keys, starts, ends = tokens.keys[:-LOOKAHEAD], tokens.starts, tokens.ends
    if BROKEN in keys:
        # Any quote could be the unclosed one, so nothing after the first is safe to show.
        del keys[min(keys.index(key) for key in (STRING, QUOTED, BROKEN) if key in keys) :]
        keys.append(BROKEN)
    parts: list[str] = []
    for at, key in enumerate(keys):
        if at and (between := sql[ends[at - 1] : starts[at]]):
            parts.append(_line_break(between) if keeps_lines and "\n" in between else " ")
        is_field = at > 0 and keys[at - 1] == "." and key in ("TRUE", "FALSE")
        if key == "." and tokens.keys[at + 1] == NUMBER and NUMBER in hidden:
            continue  # It starts that number.
        if key == BROKEN or (key in hidden and not is_field):
            parts.append(mark)
        else:
            parts.append(" ".join(sql[starts[at] : ends[at]].split()))
    return "".join(parts)


def _line_break(between: str) -> str:
    """With the indentation of the next line, and none of the comments."""
    line = between.rpartition("\n")[2]
    return "\n" + line[: len(line) - len(line.lstrip())]
