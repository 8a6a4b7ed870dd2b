"""Measures how often `scan` is wrong and how long it takes. docs/benchmarks.md gives the method."""
