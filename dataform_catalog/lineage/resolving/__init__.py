"""From parsed statements to the sources of each value, by GoogleSQL's name-resolution rules.

Read `values.py` first. It is the graph that the other modules build or follow.

- `script.py` runs the statements, and `resolver.py` hands each part the others that it needs.
- A query goes down through `queries`, `joins`, `selects` and `expressions` to `lookup`, which finds a name
  in a `scope`. Each gives back values.
- `creating`, `changing` and `assignments` put those values into tables (`writing`) or `variables`.
- At the script's end, `outputs` has `origins` follow each written value back to the fields of tables.
- `usage` and `problems` collect what gives no edge: reads, gaps and errors.
- When formulas are asked for, `labels` ties values to their SQL, and `formulas` makes the text.
"""
