"""The embedded catalog, one SQLite file."""
