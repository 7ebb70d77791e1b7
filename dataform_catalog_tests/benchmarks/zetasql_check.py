"""Compares the labels of lineage case files with edges derived from ZetaSQL's resolved AST.

    python -m dataform_catalog_tests.benchmarks.zetasql_check [--write] CASES.json...

With --write, the derived edges become the labels of each case that is checked by the analyzer.
Needs `pip install zetasql`, and nothing else of this project.
"""

import json
import sys
from pathlib import Path

from zetasql.core.exceptions import ServerError

from .zetasql_edges.analyzer import parse_type
from .zetasql_edges.scripts import Script

LABELS = ("table_edges", "column_edges", "field_edges", "optional")


def run(case, tables):
    script = Script(
        {name: {c["name"]: parse_type(c["type"]) for c in columns} for name, columns in tables.items()}
    )
    result = script.run(case.get("inlined", case["sql"]))
    if case["kind"] == "select":
        script.create(case["target"], result)
    return script


def derived(case, tables):
    """A case's labels, each a set of edges with dotted ends."""
    script = run(case, tables)
    found = [
        ("column_edges", source, table, f"{source.table}.{source.column}", f"{table}.{column}")
        if column
        else ("table_edges", source, table, source.table, table)
        for source, table, column in script.edges
    ]
    found += [
        ("field_edges", source, table, ".".join((source.table, source.column, *source.path)), leaf)
        for source, table, leaf in script.field_edges
    ]
    labels = {key: set() for key in LABELS}
    for key, source, table, *edge in found:
        if source.table != table:
            labels[key if source.required else "optional"].add(tuple(edge))
    labels["optional"] -= labels["table_edges"] | labels["column_edges"] | labels["field_edges"]
    return labels


def disagreements(case, tables):
    try:
        labels = derived(case, tables)
    except (ServerError, NotImplementedError) as error:
        return [f"not analyzed: {error}"]
    if case["checked"] == "valid":
        return []
    problems = []
    for key, edges in labels.items():
        labelled = set(map(tuple, case.get(key, case["column_edges"])))
        problems += [f"{key}: derived, not labelled: {a} -> {b}" for a, b in sorted(edges - labelled)]
        problems += [f"{key}: labelled, not derived: {a} -> {b}" for a, b in sorted(labelled - edges)]
    return problems


def relabelled(case, tables):
    if case["checked"] != "analyzer":
        return case
    labels = derived(case, tables)
    if labels["field_edges"] == labels["column_edges"]:
        del labels["field_edges"]
    rest = {key: value for key, value in case.items() if key not in LABELS}
    return rest | {key: sorted(edges) for key, edges in labels.items()}


def laid_out(content):
    """A line for each table and each edge, so that a change of labels can be read."""

    def members(pairs):
        return [f"{json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}" for key, value in pairs]

    def block(lines, indent, brackets):
        inner = ",\n".join(f"{' ' * (indent + 2)}{line}" for line in lines)
        return f"{brackets[0]}\n{inner}\n{' ' * indent}{brackets[1]}" if lines else brackets

    def case_text(case):
        head = ("id", "topic", "kind", "checked")
        lines = [", ".join(members((key, case[key]) for key in head))]
        lines += members(pair for pair in case.items() if pair[0] not in head + LABELS)
        for key in filter(case.__contains__, LABELS):
            lines.append(f'"{key}": {block([json.dumps(e, ensure_ascii=False) for e in case[key]], 6, "[]")}')
        return block(lines, 4, "{}")

    tables = block(members(content["tables"].items()), 2, "{}")
    cases = block(list(map(case_text, content["cases"])), 2, "[]")
    return block([f'"tables": {tables}', f'"cases": {cases}'], 0, "{}") + "\n"


def main(arguments):
    failed = False
    for path in (Path(argument) for argument in arguments if argument != "--write"):
        content = json.loads(path.read_text(encoding="utf-8"))
        if "--write" in arguments:
            content["cases"] = [relabelled(case, content["tables"]) for case in content["cases"]]
            path.write_text(laid_out(content), encoding="utf-8")
            continue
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
