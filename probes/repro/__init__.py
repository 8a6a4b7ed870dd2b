"""The parts of `--repro` scripts.

A script is its steps, common.py, and the file for the way in which its fault shows.
It has at most 60 lines, of which its steps and data may take 30.
"""
