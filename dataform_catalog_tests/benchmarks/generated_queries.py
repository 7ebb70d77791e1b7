"""Compares the tracer's field edges with ZetaSQL's, on random queries and scripts over nested tables.

    python -m dataform_catalog_tests.benchmarks.generated_queries [COUNT]

Needs `pip install zetasql`.
"""

import click
from zetasql.core.exceptions import ServerError

from dataform_catalog_tests.lineage.nested_queries import generated_case
from dataform_catalog_tests.lineage.tracing import dotted_fields, trace_case

from .zetasql_check import derived


@click.command(help=__doc__)
@click.argument("count", default=400)
def main(count):
    accepted = exact = 0
    for case in map(generated_case, range(count)):
        try:
            labels = derived(case, case["tables"])
        except ServerError:
            continue
        found = dotted_fields(trace_case(case, tables=case["tables"])) - labels["optional"]
        accepted += 1
        exact += found == labels["field_edges"]
        if different := found ^ labels["field_edges"]:
            click.echo(f"{case['sql']}\n  differs in {sorted(different)}")
    click.echo(f"Exact on {exact} of the {accepted} that ZetaSQL accepts.")
    raise SystemExit(exact < accepted or not accepted)


if __name__ == "__main__":
    main()
