"""Watches the user's program from inside for `run`. It records; interferencedoctor/subjects/program reads."""
