"""Runs the user's program, with or without the observer inside, and watches it from outside."""
