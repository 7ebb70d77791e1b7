# Syncs the bundled example into the embedded catalog. It needs no account and no Node.
# To catalog your own pipelines, see docs/configuration.md.

dataform:
  # For repositories hosted in Google Cloud, name their projects instead:
  # projects: [my-project]
  local:
    - name: ecommerce-demo
      environments:
        # What `dataform compile --json` prints for the project beside it. A project folder works too.
        production: {path: dataform_catalog/example/graph.json}

bigquery:
  # Illustrative schemas, read in place of the BigQuery API. Remove this line to read the real ones.
  tablesFile: dataform_catalog/example/tables.json

capabilities:
  # Stores how each column is computed, with every literal as `?`.
  formulas: masked
