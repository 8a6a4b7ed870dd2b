"""Watches the user's program from inside for `run`. It records; interferencedoctor/collect/run reads."""
