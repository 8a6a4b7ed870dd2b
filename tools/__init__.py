"""What builds and measures the project. None of it ships."""
