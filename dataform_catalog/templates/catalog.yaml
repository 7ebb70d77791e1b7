# dataform-catalog's configuration. Paths are relative to this file.
# Commented values are the defaults, except where marked as examples. Check it with `dataform-catalog doctor`.

dataform:
  # Google Cloud projects whose Dataform repositories are read, with Application Default Credentials.
  projects: []
  # locations: []                                 # empty: every location of the project
  # repositories: {include: ["*"], exclude: []}   # globs on the id or the resource name
  # environments: {include: ["*"], exclude: []}
  # retired: []                                   # repositories that were moved, renamed or deleted
  #
  # Example: a repository on disk. A path is a project folder or the output of `dataform compile --json`.
  # local:
  #   - name: shop
  #     environments:
  #       production: {path: ./shop}
  #       dev: {path: ./shop, schemaSuffix: dev}

# Example: without this block, everything goes to the embedded catalog.
# blindata:
#   url: https://app.blindata.io
#   tenant: 00000000-0000-0000-0000-000000000000  # Settings > Profile
#   user: dataform-sync                           # its key is read from BLINDATA_API_KEY

# catalog:
#   path: .dataform-catalog/catalog.db
#   descriptions: dataform                        # keepEdits leaves a description that someone edited

# journal:                                        # what each run replaced, for `revert`
#   path: .dataform-catalog/journal               # a folder or a bucket's URL
#   keepDays: 90

# systems:
#   projectSystems: {}                            # project id -> System name
#   projectSystemNamePattern: "{projectId}"
#   dataformSystem: Google Dataform
#   create: ["*"]                                 # projects that may get a new System

# capabilities:
#   processLayer: true
#   bigQueryMetadata: true                        # with no Google account: false, and inferColumns: true
#   lineage: true
#   columnLineage: true
#   notebookLineage: true
#   qualityChecks: true
#   assertionViews: false
#   runMetadata: false
#   inferColumns: false
#   routineLineage: false
#   runtimeLineage: false
#   formulas: none                                # or masked, or full
#   openLineage: false                            # sends events to OPENLINEAGE_URL after each sync

# runtime: {lastRuns: 3, days: null}              # the runs that runtimeLineage reads

# cleanup: {enabled: false, graceDays: 7, maxRemovedShare: 0.5}

sync:
  onRelease: true                                 # Dagster's sensor also syncs a repository when it is released
  # intervalMinutes: 60                           # the pace of the sensor
  # schedule: null                                # a cron for a full sweep
  # failOn: []                                    # warning codes that fail a repository

# dagster: {name: null}                           # a prefix, to share an instance with other catalogs
