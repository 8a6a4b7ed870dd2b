"""The experiments of `scan`."""
