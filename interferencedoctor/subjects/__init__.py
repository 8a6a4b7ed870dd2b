"""What trials are run on. No other code starts the examined Python."""
