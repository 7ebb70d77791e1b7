"""What depends on a table or column."""
