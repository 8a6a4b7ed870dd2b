"""Runs, records and compares every trial. Strategies only propose what to try."""
