"""Lineage edges derived from ZetaSQL's resolved AST. Shares no code with the tracer that it checks."""
