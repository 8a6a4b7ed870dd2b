"""What differs on macOS."""
