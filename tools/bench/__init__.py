"""Measures how often `scan` is wrong and how long it takes. docs/benchmarks.md has the method."""
