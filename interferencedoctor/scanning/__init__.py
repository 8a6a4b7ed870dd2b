"""Stages experiments on an environment's libraries, in worker processes. plan.py lists the stages."""
