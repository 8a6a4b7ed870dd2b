"""Reads what is installed: packages, their binaries, and the probe files. It starts no Python."""
