"""Runs experiments on an environment's libraries, in workers. plan.py lists the stages."""
