"""Have the loader find one shared library under the name of another."""

import os
import shlex
from collections.abc import Hashable
from typing import ClassVar

from ..words import file_name
from .base import BaseIntervention, Cause, Setup
from .edit_list import LIBRARY_PATH


class AliasLibrary(BaseIntervention, frozen=True, kw_only=True, tag="alias"):
    """The user keeps the link in `folder`. A trial has a folder of its own in that one's place."""

    cause: ClassVar[Cause] = "loading"

    name: str
    path: str
    folder: str
    given: str  # the user's value of the path variable

    def apply(self, setup: Setup) -> None:
        setup.links[os.path.join(self.folder, self.name)] = self.path
        others = setup.env.get(LIBRARY_PATH, self.given)
        setup.env[LIBRARY_PATH] = os.pathsep.join(filter(None, [self.folder, others]))

    @property
    def command(self) -> str:
        link = shlex.join(["ln", "-sf", self.path, f"{self.folder}/{self.name}"])
        return f"mkdir -p {shlex.quote(self.folder)} && {link}"

    def describe(self) -> str:
        return f"{file_name(self.path)} in place of {self.name}"

    @property
    def key(self) -> Hashable:
        return "alias", self.name, self.path
