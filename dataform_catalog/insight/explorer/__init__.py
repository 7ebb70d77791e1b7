"""The catalog as one page."""
