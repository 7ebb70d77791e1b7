"""How often a SYNTAX_ERROR is right, with ZetaSQL's parser as the judge of edited lineage cases.

    python -m dataform_catalog_tests.benchmarks.syntax_errors [EDITS]

Needs `pip install zetasql`. Exits with 1 if it finds a false error.
"""

import random
import sys
from collections import Counter

from zetasql.core.exceptions import ServerError

from dataform_catalog.sql import commands as c
from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.reader import read_script

from ..lineage.tracing import CASES, tokens
from .zetasql_edges.analyzer import parse_script


def edited(rng, sql, donor):
    """One slip: a token dropped, doubled, swapped with the next, or put in from another case."""
    spans = [(start, end) for _, start, end in tokens(sql)]
    at = rng.randrange(len(spans) - 1)
    (start, end), (next_start, next_end) = spans[at : at + 2]
    word = sql[start:end]
    _, other_start, other_end = rng.choice(tokens(donor))
    other = donor[other_start:other_end]
    if rng.random() < 0.2:
        return f"{sql[:start]}{sql[next_start:next_end]} {word}{sql[next_end:]}"
    return sql[:start] + rng.choice([" ", f"{word} {word}", f" {other} ", f"{word} {other} "]) + sql[end:]


def is_valid(sql):
    try:
        parse_script(sql)
    except ServerError:
        return False
    return True


def verdict(sql):
    errors = [node.error for node in s.walk(read_script([sql])) if isinstance(node, c.Unreadable)]
    return "SYNTAX_ERROR" if any(e.certain for e in errors) else "not analyzed" if errors else "read"


def judged(count, seed=0):
    """Each edit, with ZetaSQL's verdict and ours."""
    rng = random.Random(seed)
    for _ in range(count):
        sql = edited(rng, rng.choice(CASES)["sql"], rng.choice(CASES)["sql"])
        yield sql, is_valid(sql), verdict(sql)


def main(count=5000):
    counts = Counter()
    for sql, valid, ours in judged(count):
        counts[valid, ours] += 1
        if valid and ours == "SYNTAX_ERROR":
            print(f"False error in:\n{sql}\n")
    for (valid, ours), number in sorted(counts.items()):
        print(f"{'accepted' if valid else 'refused'} by ZetaSQL, {ours}: {number}")
    return int(counts[True, "SYNTAX_ERROR"] > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
