"""Publishes Google Dataform pipelines to the Blindata data catalog."""
