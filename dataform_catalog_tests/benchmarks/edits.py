"""One-place edits of valid queries, each judged by ZetaSQL's analyzer as the query of a table."""

import random
import re
from collections import defaultdict
from functools import cache

from sqlglot import Dialect
from sqlglot.tokens import TokenType
from zetasql.core.exceptions import ServerError

from .zetasql_edges.analyzer import analyzer_of, parse_type

VALID = "valid"
# Any other complaint, such as one about types, is of a kind that `check` does not look for.
_VERDICTS = {
    "UNKNOWN_COLUMN": r"Unrecognized name|Name \S+ not found inside|Field name .* does not exist"
    r"|in SELECT \* (EXCEPT|REPLACE) list does not exist|in USING clause not found"
    r"|Column name in pipe \w+ not found|Cannot access field \S+ on a value with type",
    "AMBIGUOUS_COLUMN": r"is ambiguous",
    "DUPLICATE_COLUMN": r"CREATE TABLE has columns with duplicate name",
    "UNNAMED_COLUMN": r"CREATE TABLE columns must be named",
    "COLUMN_COUNT": r"mismatched column count",
    "NOT_GROUPED": r"neither grouped nor aggregated",
    "SYNTAX_ERROR": r"Syntax error",
}
_AFTER_A_LIST = {"FROM", "HAVING", "QUALIFY", "ORDER BY", "LIMIT", "UNION", "INTERSECT", "WINDOW", "|>", ";"}


def judged(queries, tables, count):
    """Up to `count` edits of each valid query, with their verdicts. Those that have no code are left out."""
    typed = {name: {c["name"]: parse_type(c["type"]) for c in columns} for name, columns in tables.items()}
    with analyzer_of("\n".join(queries), typed) as resolve:
        valid = [sql for sql in queries if _verdict(resolve, sql) == VALID]
        for sql in (edit for query in valid for edit in _edits(query, count)):
            if expected := _verdict(resolve, sql):
                yield {"sql": sql, "expected": expected}


def _verdict(resolve, sql):
    """`VALID`, or the code of the analyzer's first error."""
    try:
        resolve(f"CREATE TABLE result AS\n{sql}")
    except ServerError as error:
        return next((code for code, words in _VERDICTS.items() if re.search(words, str(error))), None)
    return VALID


def _edits(sql, count):
    """Up to `count` different edits, spread evenly over the kinds that the query allows."""
    chance, kinds = random.Random(sql), defaultdict(list)
    for kind, start, end, text in _candidates(sql, chance):
        kinds[kind].append(sql[:start] + text + sql[end:])
    piles = [
        chance.sample(kinds[kind], len(kinds[kind])) for kind in chance.sample(sorted(kinds), len(kinds))
    ]
    in_turn = (pile[turn] for turn in range(count) for pile in piles if turn < len(pile))
    return [edit for edit in dict.fromkeys(in_turn) if edit != sql][:count]


@cache
def _bigquery():
    return Dialect.get_or_raise("bigquery")


def _candidates(sql, chance):
    tokens = _bigquery().tokenize(sql)
    words = ["" if "STRING" in t.token_type.name else t.text.upper() for t in tokens] + [";", ";"]
    names = [at for at, t in enumerate(tokens) if t.token_type is TokenType.VAR and words[at + 1] != "("]
    names = [at for at in names if not _names_a_table(words, at)]

    def replace(kind, first, last, text=""):
        return kind, tokens[first].start, tokens[last].end + 1, text

    for at in names:
        yield replace("misspell", at, at, f"{tokens[at].text[:-1]}z")
        other = tokens[chance.choice(names)].text
        yield replace("rename alias" if words[at - 1] == "AS" else "swap name", at, at, other)
        if words[at - 1] == "AS":
            yield replace("drop alias", at - 1, at)
        if words[at + 1] == "." and words[at - 1] != ".":
            yield replace("drop qualifier", at, at + 1)
    for at, word in enumerate(words[:-2]):
        if word in (",", ")"):
            yield replace("punctuation", at, at, chance.choice(("", word * 2)))
        if word not in ("SELECT", "GROUP BY"):
            continue
        ends = list(_item_ends(words, at))
        for before, end in zip([at, *ends], ends, strict=False):
            if len(ends) > 1:
                first, last = (before + 1, end) if end != ends[-1] else (before, end - 1)
                yield replace(f"drop from {word}", first, last)
        if word == "GROUP BY":
            yield replace("drop GROUP BY", at, ends[-1] - 1)


def _names_a_table(words, at):
    while at and (words[at - 1] in (".", "-") or words[at] in (".", "-")):
        at -= 1
    return words[at - 1] in ("FROM", "JOIN")


def _item_ends(words, start):
    """The place of each comma of the list after `start`, and of what ends the list."""
    depth = 0
    for at in range(start + 1, len(words)):
        word = words[at]
        depth += (word in ("(", "[")) - (word in (")", "]"))
        is_last = depth < 0 or word == ";" or (depth == 0 and word in _AFTER_A_LIST)
        if is_last or (depth == 0 and word == ","):
            yield at
        if is_last:
            return
