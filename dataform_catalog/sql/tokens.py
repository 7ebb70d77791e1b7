"""SQL text as tokens, and a cursor over them."""

import re
from bisect import bisect_right
from collections.abc import Callable, Container, Iterable
from typing import ClassVar, NoReturn, TypeVar

from sqlglot.dialects.bigquery import BigQuery
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType

T = TypeVar("T")

MAX_DEPTH = 200
"""How deep brackets, CASE expressions, subqueries and blocks may nest."""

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


_DIALECT = BigQuery()
_KEYS = {
    TokenType.IDENTIFIER: QUOTED,
    TokenType.STRING: STRING,
    TokenType.RAW_STRING: STRING,
    TokenType.BYTE_STRING: STRING,
    TokenType.NUMBER: NUMBER,
    TokenType.HEX_STRING: NUMBER,
}
_SYMBOLS = frozenset({*_Tokenizer.SINGLE_TOKENS, *_Tokenizer.KEYWORDS, NUMBER, BROKEN}) - {QUOTED}
NOT_NAMES = _SYMBOLS | frozenset(_RESERVED.split())
_END = Token(TokenType.SEMICOLON, ";", start=-2, end=-2)
_LOOKAHEAD = 4
_QUOTES_AND_COMMENTS = re.compile(
    r"""(?:--|\#)[^\n]* | /\*.*?(?:\*/|\Z)
    | (\'''|\""")(?:\\.|[^\\])*?(?:\1|\\?\Z)
    | (['"`])(?:\\[^\n]|[^\\\n])*?\2
    | (?P<unclosed>['"`][^\n]*)""",
    re.DOTALL | re.VERBOSE,
)


class SqlError(Exception):
    """A statement that cannot be traced. The reason quotes nothing from it."""

    def __init__(self, reason: str, at: int | None = None) -> None:
        self.reason = reason
        self.at = at


TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"


def is_too_long(texts: list[str], max_bytes: int) -> bool:
    if sum(map(len, texts)) > max_bytes:
        return True
    return sum(len(text.encode(errors="replace")) for text in texts) > max_bytes


def tokenize(sql: str) -> list[Token]:
    """A string, quoted name or comment that is never closed is one BROKEN token."""
    sql = sql.replace("\ufeff", " ")
    try:
        return _Tokenizer(_DIALECT).tokenize(sql)
    except TokenError:
        return _tokenize_broken(sql)


def _tokenize_broken(sql: str) -> list[Token]:
    """BigQuery ends a short string with its line, so the statements after that line are still whole."""
    places = set()

    def blanked(piece: re.Match[str]) -> str:
        if not (rest := piece["unclosed"]):
            return piece[0]
        places.add(piece.start())
        return ("?;" if rest.rstrip().endswith(";") else "?").ljust(len(rest))

    tokenizer = _Tokenizer(_DIALECT)
    try:
        tokens = tokenizer.tokenize(_QUOTES_AND_COMMENTS.sub(blanked, sql))
    except TokenError:
        tokens = tokenizer.tokens
        line, start = (tokens[-1].line, tokens[-1].end + 1) if tokens else (1, 0)
        tokens = [*tokens, Token(TokenType.UNKNOWN, BROKEN, line=line, start=start, end=len(sql))]
    return [
        Token(TokenType.UNKNOWN, BROKEN, line=t.line, start=t.start, end=t.end) if t.start in places else t
        for t in tokens
    ]


def keys_of(tokens: list[Token]) -> list[str]:
    """What the grammar matches on: a word in upper case, punctuation, or the mark of a kind of token."""
    mark = _KEYS.get
    return [mark(token.token_type) or token.text.upper() for token in tokens]


class Tokens:
    """One or more labelled texts as a single stream, each closed by semicolons."""

    def __init__(self, texts: Iterable[tuple[str, str]]) -> None:
        self.tokens: list[Token] = []
        self.starts: list[int] = []
        self._labels: list[str] = []
        for label, text in texts:
            self.starts.append(len(self.tokens))
            self._labels.append(label)
            self.tokens += tokenize(text)
            self.tokens += [_END] * _LOOKAHEAD
        self.keys = keys_of(self.tokens)

    def ends_text(self, at: int) -> bool:
        return self.tokens[at] is _END

    def place(self, at: int) -> str:
        """Such as `line 3 of the query`."""
        part = bisect_right(self.starts, at) - 1
        at = min(at, len(self.tokens) - 1)
        while self.tokens[at] is _END and at > self.starts[part]:
            at -= 1
        return f"line {self.tokens[at].line} of {self._labels[part]}"


class Cursor:
    """Reads one statement. Nothing moves it past a semicolon."""

    def __init__(self, stream: Tokens, at: int = 0) -> None:
        self.tokens = stream.tokens
        self.keys = stream.keys
        self.at = at
        self.depth = 0

    def fail(self, reason: str = "its syntax is invalid or not supported") -> NoReturn:
        raise SqlError(reason, self.at)

    def descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            self.fail(TOO_DEEP)

    def peek(self, ahead: int = 0) -> str:
        return self.keys[self.at + ahead]

    def take(self, key: str) -> bool:
        if self.keys[self.at] == key:
            self.at += 1
            return True
        return False

    def take_all(self, *keys: str) -> bool:
        at = self.at
        if self.keys[at] == keys[0] and tuple(self.keys[at : at + len(keys)]) == keys:
            self.at += len(keys)
            return True
        return False

    def take_any(self, keys: Container[str]) -> str | None:
        key = self.keys[self.at]
        if key in keys:
            self.at += 1
            return key
        return None

    def expect(self, key: str) -> None:
        if self.keys[self.at] != key:
            self.fail()
        self.at += 1

    def name(self) -> str:
        if self.keys[self.at] in NOT_NAMES:
            self.fail()
        self.at += 1
        return self.tokens[self.at - 1].text

    def word(self) -> str:
        """A name after a dot, where reserved words are allowed."""
        if self.keys[self.at] in _SYMBOLS:
            self.fail()
        self.at += 1
        return self.tokens[self.at - 1].text

    def path(self) -> list[str]:
        parts = [self.name()]
        keys = self.keys
        while keys[self.at] == "." and keys[self.at + 1] not in _SYMBOLS:
            parts.append(self.tokens[self.at + 1].text)
            self.at += 2
        return parts

    def table_path(self) -> list[str]:
        """A path whose unquoted parts may hold dashes, digits, a domain's colon or a final star."""
        parts = [self.name()]
        keys, tokens = self.keys, self.tokens
        while True:
            key, token = keys[self.at], tokens[self.at]
            if key == ".":
                parts.append("")
            elif (key in _SYMBOLS and key not in ("-", ":", "*", NUMBER)) or (
                parts[-1] and (token.start != tokens[self.at - 1].end + 1 or keys[self.at - 1] == QUOTED)
            ):
                break
            elif key == NUMBER:
                # In `project-1.dataset`, the dot is read as part of a number.
                first, *others = token.text.split(".")
                parts[-1] += first
                parts += others
            else:
                parts[-1] += token.text
            self.at += 1
        if not all(parts):
            self.fail()
        return parts

    def listed(self, read: Callable[[], T]) -> list[T]:
        items = [read()]
        while self.keys[self.at] == ",":
            self.at += 1
            items.append(read())
        return items

    def bracketed(self, read: Callable[[], T]) -> list[T]:
        self.expect("(")
        items = self.listed(read)
        self.expect(")")
        return items

    def skip_to(self, stops: Container[str]) -> None:
        """Moves to the next stop outside brackets, to an unmatched bracket, or to the statement's end."""
        keys, depth = self.keys, 0
        while (key := keys[self.at]) != ";":
            if not depth and (key in stops or key in (")", "]")):
                return
            if key == BROKEN:
                self.fail()
            depth += (key in ("(", "[")) - (key in (")", "]"))
            self.at += 1

    def skip_brackets(self) -> None:
        self.expect("(")
        self.skip_to(())
        self.expect(")")

    def skip_hint(self) -> None:
        if self.take_all("@", "{"):
            self.skip_to(("}",))
            self.expect("}")

    def type(self) -> str:
        """A type as BigQuery prints it, without lengths, collations, constraints and options."""
        key = self.peek()
        self.word()
        if key == QUOTED:
            key = self.tokens[self.at - 1].text.upper()
        if self.take("<>"):
            return f"{key}<>"
        if self.take("<"):
            self.descend()
            inner = self.listed(self._field_type)
            self.depth -= 1
            self.expect(">")
            return f"{key}<{', '.join(inner)}>"
        if self.peek() == "(":
            self.skip_brackets()
        return _TYPE_ALIASES.get(key, key)

    def _field_type(self) -> str:
        named = self.peek(1) not in (",", ">", "<", "<>", "(", "NOT", "COLLATE")
        text = f"{_quoted(self.word())} {self.type()}" if named else self.type()
        self.skip_to((",", ">"))
        return text


_TYPE_ALIASES = {
    **dict.fromkeys(("INT", "SMALLINT", "INTEGER", "BIGINT", "TINYINT", "BYTEINT"), "INT64"),
    "DECIMAL": "NUMERIC",
    "BIGDECIMAL": "BIGNUMERIC",
    "BOOLEAN": "BOOL",
}


def _quoted(name: str) -> str:
    return name if name.isidentifier() else f"`{name}`"
