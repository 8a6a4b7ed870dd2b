"""Joins a subject, the engine and the strategies, for the commands that make trials."""
