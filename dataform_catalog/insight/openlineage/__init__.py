"""A graph's lineage as OpenLineage events, and sending them."""
