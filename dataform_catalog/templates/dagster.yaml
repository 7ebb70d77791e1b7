# Dagster reads this file from DAGSTER_HOME, so set that to this folder's absolute path.

telemetry: {enabled: false}
nux: {enabled: false}

concurrency:
  # Runs take turns to write what repositories share. Without a limit, a pool locks nothing.
  pools: {granularity: op, default_limit: 1}
  runs:
    # A run that waits for the pool keeps a core busy.
    max_concurrent_runs: 3
    # Two runs of one repository, say a backfill's and the sensor's, could each create its flows.
    tag_concurrency_limits:
      - {key: dagster/partition, value: {applyLimitPerUniqueValue: true}, limit: 1}

run_monitoring:
  enabled: true
  poll_interval_seconds: 30
  # Without this, a killed run holds the pool for ever. 0 would switch it off.
  free_slots_after_run_end_seconds: 1
  max_runtime_seconds: 21600

# Steps retry outages themselves, so a whole run is retried only after a crash.
run_retries: {enabled: true, max_retries: 1, retry_on_asset_or_op_failure: false}

sensors: {use_threads: true, num_workers: 2}
