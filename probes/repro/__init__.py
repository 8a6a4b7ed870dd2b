"""The parts of `--repro` scripts. A script is its own data, common.py, and the file for its kind of finding."""
