"""Reads Dataform repositories, hosted or on disk, into snapshots."""
