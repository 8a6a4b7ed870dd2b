"""What is done with a finished report: saving, redacting, comparing, rendering and exporting."""
