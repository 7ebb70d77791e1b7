"""What a change does, and what it breaks."""
