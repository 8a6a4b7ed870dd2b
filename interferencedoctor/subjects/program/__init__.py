"""`run`: starts the user's program with the observer inside, and records what the two views of it show."""
