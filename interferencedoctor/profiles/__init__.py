"""Reads the output of other profilers: one file per format."""
