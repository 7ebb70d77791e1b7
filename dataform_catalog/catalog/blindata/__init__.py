"""The Blindata catalog, over its REST API. Its uuids stay inside this package."""
