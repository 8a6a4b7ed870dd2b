"""Where the processes of one run start, and which files they see."""

import os
from typing import Any

from .child import Child


class Workspace:
    """The user's real files."""

    def __init__(self) -> None:
        self.folder = os.getcwd()  # the path by which the run knows its working folder

    def start(self, command: list[str] | str, **options: Any) -> Child:
        """Start the program, its client or its check. The child's id is that of the command itself."""
        return Child(command, **options)
