"""The operating system, read from outside the examined process."""
