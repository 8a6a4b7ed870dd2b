"""What happens to a finished report: saving, redacting, gating, comparing, and exporting fixes and scripts."""
