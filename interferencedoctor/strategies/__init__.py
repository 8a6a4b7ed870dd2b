"""Decides what to try next. The engine runs it, and a strategy has no clock and no threshold."""
