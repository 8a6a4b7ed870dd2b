"""What a probe file says about a library. docs/probes.md describes the file."""

import fnmatch
import os

import msgspec


class Option(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A setting on an object of options, which the user's own line hands to one of the calls."""

    call: str
    argument: str  # the keyword that takes the object
    position: int  # of the same, from 0
    options: str  # its class, in the library's module
    set: str  # what follows the object's name and a dot


class Knob(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A setting that is worth trying against some mechanisms."""

    purposes: str = msgspec.field(name="for")
    env: dict[str, str | None] = {}
    code: str | None = None
    usual: bool = False
    label: str = ""  # the code in a few words
    option: Option | None = None  # does what `code` does, where the user's source makes the call


class ThreadCount(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How `run` follows a library's thread count without starting its pool, as dotted paths."""

    passive: list[str] = []
    setter: str = ""
    getter: str = ""


class Probe(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    title: str
    module: str | None = None
    file: str | None = None  # where its functions are
    packages: list[str] = []
    impostors: dict[str, str] = {}
    shared_objects: list[str] = []
    remedies: list[Knob] = []
    advice: dict[str, str] = {}
    examples: dict[str, str] = {}
    media: dict[str, str] = {}
    variants: dict[str, list[str]] = {}
    thread_count: ThreadCount | None = None
    crowd: str = ""  # the workload to run in several workers, if not the first
    stand_in: bool = False
    workloads: dict[str, str] = {}  # to their labels
    load_label: str = ""
    query_label: str | None = None

    def label(self, step: str) -> str:
        """Return the words for one of its steps: `import`, `query`, or the first `use`."""
        if step == "import":
            return self.load_label or f"import {self.module or self.name}"
        if step == "query":
            return self.query_label or ""
        return f"the first call of {next(iter(self.workloads.values()))}"

    @property
    def first_work(self) -> tuple[str, str] | None:
        """The library's name and its first workload, if it has one."""
        if not self.workloads:
            return None
        return self.name, next(iter(self.workloads))

    def matches(self, path: str) -> bool:
        """Return whether a path is that of one of the library's shared objects."""
        name = os.path.basename(path)
        return any(fnmatch.fnmatch(name, pattern) for pattern in self.shared_objects)
