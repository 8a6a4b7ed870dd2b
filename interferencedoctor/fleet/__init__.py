"""`fleet`: a scan on every node of a Ray cluster."""
