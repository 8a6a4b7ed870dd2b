"""From the names on the command line to the libraries that a scan examines."""

import glob
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import msgspec

from ..errors import UsageError, suggestion
from ..inventory.catalog import built_in, plain_module
from ..inventory.packages import Package
from ..model.host import Library
from ..model.probe import Probe
from ..words import normalized
from .interpreter import Interpreter

_SYSTEM_FOLDERS = (
    "/usr/local/lib",
    "/usr/lib/*-linux-gnu",
    "/usr/lib64",
    "/usr/lib",
    "/opt/homebrew/opt/*/lib",
)
_BORROWED_VICTIMS = ("cv2", "numpy")


@dataclass(frozen=True)
class Target:
    probe: Probe
    path: str = ""  # the module's file, or the shared object
    package: Package | None = None
    local: bool = False  # imported from the working folder
    borrowed: bool = False  # here only as a victim for the libraries that were named

    @property
    def name(self) -> str:
        return self.probe.name

    @property
    def is_runtime(self) -> bool:
        """Whether it is a shared object that no Python module wraps."""
        return bool(self.probe.shared_objects)

    def describe(self) -> Library:
        return Library(
            name=self.name,
            title=self.probe.title,
            package=self.package.name if self.package else None,
            version=self.package.version if self.package else None,
            tracker=self.package.tracker() if self.package else "",
            path=self.path,
            probe="" if self.probe == built_in().get(self.name) else self.probe.file or "",
            advice=self.probe.advice,
            module=self.probe.module,
            knobs=self.probe.remedies,
            has_workload=bool(self.probe.workloads),
            examples=self.probe.examples,
            borrowed=self.borrowed,
        )


def _on_library_path(probe: Probe, interpreter: Interpreter) -> list[str]:
    """Return a runtime's files on LD_LIBRARY_PATH, in the prefix and in the system's folders."""
    listed = os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    folders = [glob.escape(folder) for folder in listed if folder]
    folders.append(glob.escape(os.path.join(interpreter.prefix, "lib")))
    paths = []
    for folder in [*folders, *_SYSTEM_FOLDERS]:
        for pattern in probe.shared_objects:
            paths += sorted(glob.glob(os.path.join(folder, pattern)))
    return paths


def _find_runtime(probe: Probe, interpreter: Interpreter, anywhere: bool) -> Target | None:
    """Find a runtime's shared object in the installed packages, or else `anywhere`."""
    paths: list[str] = []
    for package in interpreter.packages.all:
        paths += filter(probe.matches, package.native)
    # A package of its own comes before a vendored copy.
    paths.sort(key=lambda path: "site-packages" in path)
    if anywhere:
        paths += _on_library_path(probe, interpreter)
    # Links are resolved first: LLVM installs libgomp and libiomp5 as links to libomp.
    for path in map(os.path.realpath, paths):
        if probe.matches(path) and os.path.isfile(path):
            return Target(probe, path, interpreter.packages.owning(path))
    return None


def find(probe: Probe, interpreter: Interpreter, named: bool = False) -> Target | None:
    """Find a probe's library. One that the user `named` is also looked for outside the packages."""
    if probe.shared_objects:
        return _find_runtime(probe, interpreter, anywhere=named)
    module = probe.module or ""
    origin = interpreter.modules.get(module)
    if not origin and named:
        origin = interpreter.local_modules.get(module)
    if not origin:
        return None
    if probe.file and origin.endswith(os.sep):  # a folder left behind by an uninstall
        return None
    packages = interpreter.packages.providing(module, origin)
    if packages and all(package.name in probe.impostors for package in packages):
        return None
    provider = packages[-1] if packages else None
    return Target(probe, origin, provider, local=module not in interpreter.modules)


def impostors(interpreter: Interpreter) -> dict[str, str]:
    """Return what to tell the user of each known library whose import name is another's here."""
    messages = {}
    for probe in built_in().values():
        for package, message in probe.impostors.items():
            if interpreter.packages.named(package) and not find(probe, interpreter):
                messages[probe.name] = message
    return messages


def _known(name: str, probes: dict[str, Probe]) -> Probe | None:
    """Return the probe that has this name, or a package of this name."""
    for probe in probes.values():
        if normalized(name) in map(normalized, (probe.name, *probe.packages)):
            return probe
    return None


def _modules_of(package: Package) -> list[str]:
    """Return the import names worth trying: public ones, with native code if any has some."""

    def has_native_code(module: str) -> bool:
        return any(f"{os.sep}{module}{os.sep}" in path for path in package.native)

    public = sorted(module for module in package.modules if not module.startswith("_"))
    native = [module for module in public if has_native_code(module)]
    return native or public or sorted(package.modules)


def _suggestion(name: str, probes: dict[str, Probe], interpreter: Interpreter) -> str:
    names: list[str] = []
    for probe in probes.values():
        names += [probe.name, *probe.packages]
    for package in interpreter.packages.all:
        names += package.modules
    return suggestion(name, names)


def _named(name: str, probes: dict[str, Probe], interpreter: Interpreter) -> list[Target]:
    """Return the libraries that a name means: a known library, a module, or a package's modules."""
    probe = _known(name, probes)
    if probe:
        target = find(probe, interpreter, named=True)
        if target:
            return [target]
        hint = impostors(interpreter).get(probe.name) or "choose another environment with --python"
        raise UsageError(f"{probe.title} is not installed for {interpreter.executable}: {hint}")
    package = interpreter.packages.named(name)
    readings = [[name], [name.lower()]]
    if package:
        readings.append(_modules_of(package))
    for modules in readings:
        if package and not set(modules) <= interpreter.modules.keys():
            interpreter.locate(modules)
        targets = []
        for module in modules:
            target = find(probes.get(module) or plain_module(module), interpreter, named=True)
            if target:
                targets.append(target)
        if targets:
            return targets
    hint = _suggestion(name, probes, interpreter)
    raise UsageError(
        f"{name} is no known library, and {interpreter.executable} cannot import it.{hint}"
    )


def _native_modules(interpreter: Interpreter, taken: set[str]) -> Iterator[Target]:
    """Yield the modules of each package with native code, unless one of them is `taken`."""
    modules = set()
    for package in interpreter.packages.all:
        if package.native and not package.modules & taken:
            modules.update(_modules_of(package))
    interpreter.locate(modules)
    for module in sorted(modules):
        if "__mypyc" in module:
            continue
        target = find(plain_module(module), interpreter)
        # A folder of shared objects with no __init__.py imports, but loads nothing.
        if target and not target.path.endswith(os.sep):
            yield target


def _own(probe: Probe, interpreter: Interpreter) -> Target:
    """Return the target of a user's probe, which need not have a module."""
    target = find(probe, interpreter, named=True)
    if target:
        return target
    names_a_module = probe.module and probe.module != probe.name
    if probe.shared_objects or names_a_module or probe.name in built_in():
        raise UsageError(
            f"the probe {probe.file} needs {probe.module or probe.title}, which is not installed"
        )
    return Target(msgspec.structs.replace(probe, module=None), probe.file or "")


def _lacks_a_victim(targets: list[Target]) -> bool:
    """Tell whether there is an unknown library, and no workload for it to hurt but its own."""
    if all(target.name in built_in() for target in targets):
        return False
    return len(targets) == 1 or not any(target.probe.workloads for target in targets)


def _victims_to_borrow(installed: dict[str, Target]) -> list[Target]:
    victims = [installed[name] for name in _BORROWED_VICTIMS if name in installed]
    if not victims:
        victims = [Target(probe) for probe in built_in().values() if probe.stand_in]
    return [replace(victim, borrowed=True) for victim in victims]


def select(
    interpreter: Interpreter, names: Sequence[str], own: Sequence[Probe], everything: bool
) -> list[Target]:
    """Return the libraries to scan: those of the user's probes, and those that are named.

    With no names, every known library that is installed is added. `everything` adds those, and
    every other package with native code.
    """
    probes = built_in()
    own_probes = {probe.name: probe for probe in own}
    targets = {probe.name: _own(probe, interpreter) for probe in own}
    for name in names:
        if not _known(name, own_probes):
            for target in _named(name, probes, interpreter):
                targets.setdefault(target.name, target)

    installed = {}
    for name, probe in probes.items():
        found = None if probe.stand_in else find(probe, interpreter)
        if found:
            installed[name] = found
    if everything or not names:
        for name, target in installed.items():
            targets.setdefault(name, target)
    if everything:
        taken = {(target.probe.module or "").partition(".")[0] for target in targets.values()}
        for target in _native_modules(interpreter, taken):
            targets[target.name] = target

    if _lacks_a_victim(list(targets.values())):
        for victim in _victims_to_borrow(installed):
            targets[victim.name] = victim
    return list(targets.values())
