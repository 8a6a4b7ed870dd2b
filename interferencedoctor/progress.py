"""How long-running work tells the user what it is doing. This base class is silent."""


class Progress:
    def status(self, text: str) -> None:
        """Show what is under way now, in place of the previous status."""

    def say(self, text: str) -> None:
        """Show something that is worth keeping on the screen."""
