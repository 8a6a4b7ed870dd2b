"""Keeps a trial away from the user's files.

keeper.py and all that it imports use only the standard library, since its process has no other.
"""
