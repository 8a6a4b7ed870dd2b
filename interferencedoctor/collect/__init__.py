"""One folder for each source of observations. A collector stores what it saw, and never a verdict."""
