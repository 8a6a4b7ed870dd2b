"""Runs inside each Python of the user's program, and tells the doctor what happens there."""
