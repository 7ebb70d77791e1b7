"""Compares the labels of lineage case files with edges derived from ZetaSQL's resolved AST.

    python -m dataform_catalog_tests.benchmarks.zetasql_check CASES.json...

Needs `pip install zetasql`, and nothing else of this project.
"""

import json
import sys
from pathlib import Path

from zetasql.core.exceptions import ServerError

from .zetasql_edges.analyzer import parse_type
from .zetasql_edges.scripts import Script


def run(case, tables):
    script = Script(
        {name: {c["name"]: parse_type(c["type"]) for c in columns} for name, columns in tables.items()}
    )
    result = script.run(case["sql"])
    if case["kind"] == "select":
        script.create(case["target"], result)
    return script


def edges(script):
    """The required and the optional edges, with dotted ends."""
    required, optional = set(), set()
    for source, table, column in script.edges:
        if source.table != table:
            edge = (
                (f"{source.table}.{source.column}", f"{table}.{column}") if column else (source.table, table)
            )
            (required if source.required else optional).add(edge)
    return required, optional - required


def disagreements(case, tables):
    try:
        required, optional = edges(run(case, tables))
    except (ServerError, NotImplementedError) as error:
        return [f"not analyzed: {error}"]
    if case["checked"] == "valid":
        return []
    labelled = {tuple(edge) for edge in case["table_edges"] + case["column_edges"]}
    tolerated = {tuple(edge) for edge in case["optional"]}
    differences = {
        "derived, not labelled": required - labelled,
        "labelled, not derived": labelled - required,
        "labelled optional, not derived": tolerated - optional,
        "derived as optional, not labelled so": optional - tolerated,
    }
    return [f"{what}: {a} -> {b}" for what, found in differences.items() for a, b in sorted(found)]


def main(paths):
    failed = False
    for path in paths:
        content = json.loads(Path(path).read_text(encoding="utf-8"))
        cases = [case for case in content["cases"] if case["checked"] != "model"]
        agreed = 0
        for case in cases:
            problems = disagreements(case, content["tables"])
            agreed += not problems
            for problem in problems:
                print(f"{case['id']}: {problem}")
        print(f"{path}: {agreed} of {len(cases)} agree, {len(content['cases']) - len(cases)} not checkable")
        failed |= agreed < len(cases)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]) if sys.argv[1:] else __doc__)
