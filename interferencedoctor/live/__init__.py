"""`run` and `attach`: evidence from the user's own program. The mechanisms judge it as they judge a scan's."""
