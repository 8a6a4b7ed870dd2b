"""What differs on Windows."""
