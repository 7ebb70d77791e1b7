"""Answers about lineage: impact, diff and the explorer page. Nothing here writes to a catalog."""
