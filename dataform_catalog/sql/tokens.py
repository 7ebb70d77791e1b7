"""SQL text as tokens. sqlglot's tokenizer finds them, and decodes strings and quoted names."""

import threading
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import ClassVar

from sqlglot.dialects.bigquery import BigQuery
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType

from dataform_catalog.diagnostics import Span

MAX_DEPTH = 200
"""How deep brackets, CASE expressions, subqueries and blocks may nest."""
TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"
_MAX_BROKEN = 20
"""After so many unclosed quotes the rest of a text is given up, as each costs another pass over it."""

# The keys of tokens that are neither a word nor punctuation.
QUOTED, STRING, NUMBER, BROKEN = "`", "'", "0", "\0"

# GoogleSQL's reserved words, less those that BigQuery's grammar has no use for.
_RESERVED = """ALL AND ANY ARRAY AS ASC AT BETWEEN BY CASE CAST COLLATE CREATE CROSS CUBE DEFAULT DEFINE DESC
DISTINCT ELSE END EXCEPT EXISTS EXTRACT FALSE FOR FROM FULL GROUP GROUPING GROUPS HAVING IF IGNORE IN INNER
INTERSECT INTERVAL INTO IS JOIN LATERAL LEFT LIKE LIMIT MERGE NATURAL NOT NULL NULLS ON OR ORDER OUTER OVER
PARTITION QUALIFY RANGE RECURSIVE RESPECT RIGHT ROLLUP ROWS SELECT SET SOME STRUCT TABLESAMPLE THEN TO TRUE
UNION UNNEST USING WHEN WHERE WINDOW WITH"""


class _Tokenizer(BigQuery.Tokenizer):
    """Leaves every word as typed: sqlglot's keywords would swallow `ELSEIF ...` and recase `date`."""

    KEYWORDS: ClassVar = {
        symbol: BigQuery.Tokenizer.KEYWORDS[symbol]
        for symbol in ("||", "|>", ">=", "<=", "<>", "!=", "=>", "->")
    }
    RAW_STRINGS: ClassVar = [
        (prefix + quote, quote)
        for quote in ("'", '"', "'''", '"""')
        for prefix in ("r", "R", "rb", "rB", "Rb", "RB", "br", "bR", "Br", "BR")
    ]


class _PerThread(threading.local):
    """A tokenizer holds the state of one text, and making one costs as much as reading a short statement."""

    def __init__(self) -> None:
        self.tokenizer = _Tokenizer(BigQuery())


_OWN = _PerThread()
_KEYS = {
    TokenType.IDENTIFIER: QUOTED,
    TokenType.STRING: STRING,
    TokenType.RAW_STRING: STRING,
    TokenType.BYTE_STRING: STRING,
    TokenType.NATIONAL_STRING: STRING,
    TokenType.NUMBER: NUMBER,
    TokenType.HEX_STRING: NUMBER,
}
SYMBOLS = frozenset({*_Tokenizer.SINGLE_TOKENS, *_Tokenizer.KEYWORDS, NUMBER, BROKEN}) - {QUOTED}
"""The keys of all that is no word: punctuation and literals."""
NOT_NAMES = SYMBOLS | frozenset(_RESERVED.split())
LOOKAHEAD = 4
"""How many semicolons of no width close each text, so that looking ahead needs no check."""


class SqlError(Exception):
    """A statement that cannot be traced. The reason quotes no name and no literal from it."""

    def __init__(self, reason: str, span: Span | None = None, *, certain: bool = False) -> None:
        self.reason = reason
        self.span = span
        self.certain = certain
        """Whether it is a syntax error for BigQuery too, and not merely beyond this reader."""


def is_too_long(texts: list[str], max_bytes: int) -> bool:
    if sum(map(len, texts)) > max_bytes:
        return True
    return sum(len(text.encode(errors="replace")) for text in texts) > max_bytes


class Tokens:
    """One or more texts as a single stream. A string, name or comment left open is one BROKEN token."""

    def __init__(self, sqls: Iterable[str]) -> None:
        self.keys: list[str] = []
        """What the grammar matches on: a word in upper case, punctuation, or the mark of a kind of token."""
        self.texts: list[str] = []
        """Without quotes and escapes."""
        self.starts: list[int] = []
        self.ends: list[int] = []
        self._sqls = list(sqls)
        self._firsts: list[int] = []
        for sql in self._sqls:
            self._firsts.append(len(self.keys))
            self._read(sql.replace("\ufeff", " "))
            end = self.ends[-1] if len(self.keys) > self._firsts[-1] else 0
            for _ in range(LOOKAHEAD):
                self._add(";", end, end)

    def sql_at(self, at: int) -> str:
        """The text that holds a token."""
        return self._sqls[bisect_right(self._firsts, at) - 1]

    def ends_text(self, at: int) -> bool:
        return self.starts[at] == self.ends[at]

    def find(self, keys: list[str]) -> Iterator[int]:
        """Each place where these keys follow one another."""
        starts = (at for at, key in enumerate(self.keys) if key == keys[0])
        return (at for at in starts if self.keys[at : at + len(keys)] == keys)

    def _add(self, key: str, start: int, end: int) -> None:
        self.keys.append(key)
        self.texts.append(key)
        self.starts.append(start)
        self.ends.append(end)

    def _read(self, sql: str) -> None:
        """BigQuery ends a short string with its line, so the statements after that line are still whole."""
        offset = 0
        for passes_left in reversed(range(_MAX_BROKEN)):
            tokens, broken = _tokenize(sql[offset:])
            mark = _KEYS.get
            self.keys += [mark(token.token_type) or token.text.upper() for token in tokens]
            self.texts += [token.text for token in tokens]
            self.starts += [token.start + offset for token in tokens]
            self.ends += [token.end + offset + 1 for token in tokens]
            if broken is None:
                return
            broken += offset
            offset = sql.find("\n", broken)
            if offset < 0 or not passes_left or not _is_short(sql, broken):
                offset = len(sql)
            line = sql[broken:offset].rstrip()
            end = broken + len(line)
            self._add(BROKEN, broken, end - line.endswith(";"))
            if line.endswith(";"):
                self._add(";", end - 1, end)


def _tokenize(sql: str) -> tuple[list[Token], int | None]:
    """The tokens up to the first that is left open, and where that one starts."""
    tokenizer = _OWN.tokenizer
    try:
        tokens, broken = tokenizer.tokenize(sql), None
    except TokenError:
        tokens = tokenizer.tokens
        broken = _after_comments(sql, tokens[-1].end + 1 if tokens else 0)
    # sqlglot lets any string run over several lines, which turns what follows an open one inside out.
    for token in [token for token in tokens if "\n" in token.text]:
        if _is_short(sql, token.start) and "\n" in sql[token.start : token.end].replace("\\\n", ""):
            return [before for before in tokens if before.start < token.start], token.start
    return tokens, broken


def _is_short(sql: str, start: int) -> bool:
    """Whether what starts here must end in its line."""
    return not sql[start : start + 5].lstrip("rRbB").startswith(("'''", '"""', "/*"))


def _after_comments(sql: str, at: int) -> int:
    while at < len(sql):
        if sql[at].isspace():
            at += 1
            continue
        closer = "*/" if sql.startswith("/*", at) else "\n" if sql.startswith(("--", "#"), at) else None
        if not closer or (end := sql.find(closer, at + len(closer))) < 0:
            break
        at = end + len(closer)
    return at


def name_span(span: Span, name: str, *, last: bool = False) -> Span:
    """The first or last mention of a name within a span. The whole span if it has none."""
    tokens = Tokens([span.sql[span.start : span.end]])
    found = [
        Span(span.sql, span.start + start, span.start + end)
        for key, text, start, end in zip(tokens.keys, tokens.texts, tokens.starts, tokens.ends, strict=True)
        if key not in SYMBOLS and text.lower() == name.lower()
    ]
    return found[-1 if last else 0] if found else span
