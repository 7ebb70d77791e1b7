"""From SQL text to the records of `syntax`."""
