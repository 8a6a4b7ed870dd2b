"""Reproduces a finding in a few lines of Python.

`candidates` and `cutting` propose such steps, and strategies/reduce.py has them run. A bug report
has only steps that showed the fault. `files` makes the scripts of `--repro`.
"""
