"""What is wrong in a project, and where it is written."""
