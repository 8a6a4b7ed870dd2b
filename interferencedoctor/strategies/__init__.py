"""The one loop that tries remedies. What it runs them on is a Subject: a scan's scenarios, or the user's program."""
