"""Keeps a trial away from the user's files. It uses only the standard library: a view's keeper has no other."""
