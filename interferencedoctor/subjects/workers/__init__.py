"""A scan's worker processes, and how they take turns."""
