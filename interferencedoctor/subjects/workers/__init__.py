"""Worker processes, turn-taking and statistics."""
