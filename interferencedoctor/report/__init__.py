"""What happens to a finished report: saving, redacting, comparing, and exporting fixes and scripts."""
