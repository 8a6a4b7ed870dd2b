"""Give another value to an option of the command, or to a mark such as {WORKERS} in it."""

from collections.abc import Hashable, Mapping, Sequence

from .base import BaseIntervention, Setup


class SetArgument(BaseIntervention, frozen=True, kw_only=True, tag="set-argument"):
    argument: str  # an option starts with a dash; anything else names a mark
    value: str

    def apply(self, setup: Setup) -> None:
        setup.arguments[self.argument] = self.value

    def describe(self) -> str:
        return f"{self.argument}={self.value}"

    @property
    def key(self) -> Hashable:
        return "set-argument", self.argument, self.value

    def conflicts_with(self, other: BaseIntervention) -> bool:
        if isinstance(other, SetArgument) and other.argument == self.argument:
            return other.value != self.value
        return False


def mark_of(name: str) -> str:
    return f"{{{name}}}"


def with_arguments(command: Sequence[str], arguments: Mapping[str, str]) -> list[str]:
    words = list(command)
    for argument, value in arguments.items():
        for index, word in enumerate(words):
            if not argument.startswith("-"):
                words[index] = word.replace(mark_of(argument), value)
            elif word.startswith(f"{argument}="):
                words[index] = f"{argument}={value}"
            elif index and words[index - 1] == argument:
                words[index] = value
    return words
