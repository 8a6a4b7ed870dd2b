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
        """A shared object that no Python module wraps."""
        return bool(self.probe.shared_objects)

    def describe(self) -> Library:
        return Library(
            name=self.name,
            title=self.probe.title,
            package=self.package.name if self.package else None,
            version=self.package.version if self.package else None,
            path=self.path,
            probe="" if self.probe == built_in().get(self.name) else self.probe.file or "",
            advice=self.probe.advice,
            module=self.probe.module,
            knobs=self.probe.remedies,
            has_workload=bool(self.probe.workloads),
            examples=self.probe.examples,
            borrowed=self.borrowed,
        )


def _find_runtime(probe: Probe, interpreter: Interpreter, anywhere: bool) -> Target | None:
    """Links are resolved first: LLVM installs libgomp and libiomp5 as links to libomp."""
    paths = [
        path
        for package in interpreter.packages.all
        for path in package.native
        if probe.matches(path)
    ]
    paths.sort(
        key=lambda path: "site-packages" in path
    )  # a package of its own before a vendored copy
    if anywhere:
        listed = filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep))
        folders = [
            *map(glob.escape, (*listed, os.path.join(interpreter.prefix, "lib"))),
            *_SYSTEM_FOLDERS,
        ]
        patterns = (
            os.path.join(folder, pattern) for folder in folders for pattern in probe.shared_objects
        )
        paths += [path for pattern in patterns for path in sorted(glob.glob(pattern))]
    real = (
        path
        for path in map(os.path.realpath, paths)
        if probe.matches(path) and os.path.isfile(path)
    )
    return next((Target(probe, path, interpreter.packages.owning(path)) for path in real), None)


def find(probe: Probe, interpreter: Interpreter, named: bool = False) -> Target | None:
    if probe.shared_objects:
        return _find_runtime(probe, interpreter, anywhere=named)
    module = probe.module or ""
    origin = interpreter.modules.get(module) or (
        interpreter.local_modules.get(module) if named else None
    )
    if not origin or (
        probe.file and origin.endswith(os.sep)
    ):  # a folder left behind by an uninstall
        return None
    packages = interpreter.packages.providing(module, origin)
    if packages and all(package.name in probe.impostors for package in packages):
        return None
    return Target(
        probe, origin, packages[-1] if packages else None, local=module not in interpreter.modules
    )


def impostors(interpreter: Interpreter) -> dict[str, str]:
    """Known libraries whose import name is taken by something else here, with what to tell the user."""
    return {
        probe.name: message
        for probe in built_in().values()
        for package, message in probe.impostors.items()
        if interpreter.packages.named(package) and not find(probe, interpreter)
    }


def _known(name: str, probes: dict[str, Probe]) -> Probe | None:
    wanted = normalized(name)
    return next(
        (
            each
            for each in probes.values()
            if wanted in map(normalized, (each.name, *each.packages))
        ),
        None,
    )


def _modules_of(package: Package) -> list[str]:
    """The import names worth trying: the public ones, and of those the ones with native code if any has."""
    public = sorted(module for module in package.modules if not module.startswith("_"))
    native = [
        module
        for module in public
        if any(f"{os.sep}{module}{os.sep}" in path for path in package.native)
    ]
    return native or public or sorted(package.modules)


def _named(name: str, probes: dict[str, Probe], interpreter: Interpreter) -> list[Target]:
    probe = _known(name, probes)
    if probe:
        target = find(probe, interpreter, named=True)
        if target:
            return [target]
        hint = impostors(interpreter).get(probe.name) or "choose another environment with --python"
        raise UsageError(f"{probe.title} is not installed for {interpreter.executable}: {hint}")
    package = interpreter.packages.named(name)
    for modules in ([name], [name.lower()], _modules_of(package) if package else []):
        if package and not set(modules) <= interpreter.modules.keys():
            interpreter.locate(modules)
        found = [
            find(probes.get(module) or plain_module(module), interpreter, named=True)
            for module in modules
        ]
        if any(found):
            return [target for target in found if target]
    known = [alias for each in probes.values() for alias in (each.name, *each.packages)]
    hint = suggestion(
        name, known + [module for each in interpreter.packages.all for module in each.modules]
    )
    raise UsageError(
        f"{name} is no known library, and {interpreter.executable} cannot import it.{hint}"
    )


def _native_modules(interpreter: Interpreter, taken: set[str]) -> Iterator[Target]:
    packages = [
        package
        for package in interpreter.packages.all
        if package.native and not package.modules & taken
    ]
    modules = sorted({module for package in packages for module in _modules_of(package)})
    interpreter.locate(modules)
    # A folder of shared objects with no __init__.py imports, but loads nothing.
    found = (
        find(plain_module(module), interpreter) for module in modules if "__mypyc" not in module
    )
    return (target for target in found if target and not target.path.endswith(os.sep))


def _own(probe: Probe, interpreter: Interpreter) -> Target:
    target = find(probe, interpreter, named=True)
    if target:
        return target
    if (
        probe.shared_objects
        or (probe.module != probe.name and probe.module)
        or probe.name in built_in()
    ):
        raise UsageError(
            f"the probe {probe.file} needs {probe.module or probe.title}, which is not installed"
        )
    return Target(msgspec.structs.replace(probe, module=None), probe.file or "")


def select(
    interpreter: Interpreter, names: Sequence[str], own: Sequence[Probe], everything: bool
) -> list[Target]:
    probes = built_in()
    targets = {probe.name: _own(probe, interpreter) for probe in own}
    for name in names:
        if not _known(name, {probe.name: probe for probe in own}):
            targets |= {
                each.name: each
                for each in _named(name, probes, interpreter)
                if each.name not in targets
            }
    installed = {
        name: find(probe, interpreter) for name, probe in probes.items() if not probe.stand_in
    }
    if everything or not names:
        targets |= {
            name: target for name, target in installed.items() if target and name not in targets
        }
    if everything:
        taken = {(target.probe.module or "").partition(".")[0] for target in targets.values()}
        targets |= {target.name: target for target in _native_modules(interpreter, taken)}
    victims = [target for target in targets.values() if target.probe.workloads]
    unknown = [target for target in targets.values() if target.name not in probes]
    if unknown and (not victims or victims == unknown[:1] == list(targets.values())):
        # A stranger needs someone to hurt.
        borrowed = [target for name in _BORROWED_VICTIMS if (target := installed[name])]
        borrowed = borrowed or [Target(probe) for probe in probes.values() if probe.stand_in]
        targets |= {each.name: replace(each, borrowed=True) for each in borrowed}
    return list(targets.values())
