"""The ordered steps of a sync. The command line and Dagster both drive these."""
