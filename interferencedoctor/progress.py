"""How long-running work tells the user what it is doing. This base class is silent."""


class Progress:
    def status(self, text: str) -> None:
        """What is under way now; replaces the previous status."""

    def say(self, text: str) -> None:
        """Something worth keeping on the screen."""
