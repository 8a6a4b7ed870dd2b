"""A command that changes the user's environment. It is offered, and never tried."""

from collections.abc import Hashable

from .base import BaseIntervention, Setup


class ShellCommand(BaseIntervention, frozen=True, kw_only=True, tag="shell-command"):
    command: str

    def apply(self, setup: Setup) -> None:
        setup.command = self.command

    def describe(self) -> str:
        return self.command

    @property
    def key(self) -> Hashable:
        return "shell-command", self.command
