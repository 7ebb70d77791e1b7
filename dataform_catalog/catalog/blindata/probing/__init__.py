"""What `doctor` can learn of a tenant by reading."""
