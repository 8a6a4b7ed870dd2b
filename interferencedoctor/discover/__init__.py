"""Which interpreter to examine, and which libraries it holds. Nothing here imports one."""
