"""What each run changed in the catalog, saved before it was sent, so that `revert` can take it back."""
