"""Gives modules and shared objects the names that `scan` uses, and keeps what each loaded."""

import functools
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from ..inventory import binaries
from ..inventory.catalog import built_in
from ..inventory.packages import Package, Packages
from ..inventory.variables import Variables, discover
from ..model.host import OPENMP, Library, Runtime
from ..platforms.os_errors import read_text
from ..subjects.workers.worker import SharedObject
from ..words import stem

_IN_PACKAGE = re.compile(r"[/\\](?:site|dist)-packages[/\\](\w+)")
_SETS_MASK = re.compile("setaffinity|cpu_affinity")
_SETS_COUNT = re.compile(r"(set_num_threads|setNumThreads|threadpool_limits)\(")
_NUMERICS = re.compile("openblas|libgfortran")


def _is_path(name: str) -> bool:
    return bool(re.search(r"[/\\]|\.(so|dylib|dll)\b", name))


def _known_and_public_first(module: str) -> tuple[bool, bool]:
    return module not in built_in(), module.startswith("_")


def _title(module: str, package: Package | None) -> str:
    """A namespace such as `google` says nothing, so its package's name stands for it."""
    folder = Path(package.home, module) if package and package.home else None
    is_namespace = folder and folder.is_dir() and not any(folder.glob("__init__.*"))
    return package.name if package and is_namespace else module


@functools.cache
def _source_has(module: Path, pattern: re.Pattern[str]) -> bool:
    """Tell whether the Python source of a module or a package matches, its tests aside."""
    files = [module.with_suffix(".py"), *module.glob("**/*.py")]
    code = [file for file in files if "tests" not in file.relative_to(module.parent).parts]
    return any(pattern.search(read_text(file, "packages")) for file in code)


class Libraries:
    def __init__(
        self, packages: Packages, parts: Mapping[str, str] | None = None, root: str = ""
    ) -> None:
        """Start with no shared object. Those that are added lie under `root`.

        `parts` maps modules to the library that they are the native half of: jaxlib to jax.
        """
        self._packages = packages
        self._root = root
        self._parts = parts or {}
        self._objects: dict[str, SharedObject] = {}
        self._loaders: dict[str, str] = {}  # by shared object
        self._paths: dict[str, str] = {}  # of the libraries that are a shared object and no module
        self._names: dict[str, str | None] = {}

    def name(self, module_or_path: str) -> str | None:
        """Return the library's name, or None for the interpreter's and the system's objects."""
        if module_or_path not in self._names:
            name = self._of_object(module_or_path) if _is_path(module_or_path) else module_or_path
            self._names[module_or_path] = self._parts.get(name or "", name)
        return self._names[module_or_path]

    def names(self, modules_or_paths: list[str]) -> list[str]:
        """Return the distinct names of these modules' and objects' libraries, in order."""
        return list(dict.fromkeys(filter(None, map(self.name, modules_or_paths))))

    def installed_as(self, path: str) -> str | None:
        """Return the module of the package that brought a shared object."""
        package = self._packages.owning(path)
        modules = package.modules if package else frozenset()
        inside = _IN_PACKAGE.search(path)
        if inside and (inside[1] in modules or not modules):
            return inside[1]
        return min(modules, key=_known_and_public_first, default=None)

    def _of_object(self, path: str) -> str | None:
        if binaries.is_platform_code(path):
            return None
        module = self.installed_as(path)
        if module:
            return module
        known = next((probe.name for probe in built_in().values() if probe.matches(path)), None)
        name = self._loaders.get(os.path.realpath(path)) or known or stem(path)
        if name in (known, stem(path)) and name not in self._names.values():
            self._paths.setdefault(name, path)
        return name

    def add(self, found: SharedObject, loader: str | None) -> None:
        self._objects.setdefault(found.path, found.unless_a_stub())
        if loader:
            self._loaders.setdefault(found.path, loader)

    def add_program(self, path: str, objects: Iterable[SharedObject]) -> str:
        """Add an executable that is no Python as a library, with what it loads. Return its name."""
        name = self._names[path] = self.installed_as(path) or stem(path)
        if name == stem(path):
            self._paths.setdefault(name, path)
        for found in objects:
            self.add(found, name)
        return name

    def of_code(self, path: str) -> str | None:
        """Return the library that a sampled file counts as part of, if any."""
        return self._owner(path) if path in self._objects else None

    def objects(self, name: str) -> list[SharedObject]:
        return [found for path, found in self._objects.items() if self._owner(path) == name]

    def _owner(self, path: str) -> str | None:
        """Return the library that a shared object counts as part of.

        Two copies of OpenMP loaded by name are two libraries. One that a module pulls in is the
        module's.
        """
        if path in self._loaders or self._objects[path].kind or self.installed_as(path):
            return self.name(path)
        return None

    @property
    def loaded(self) -> list[str]:
        """The libraries with native code, in the order that they loaded it."""
        names = []
        for path in self._objects:
            names += [self._owner(path), self._loaders.get(path)]
        return list(dict.fromkeys(filter(None, names)))

    def is_native(self, name: str) -> bool:
        """Tell whether a library has native code, unlike a package of plain Python."""
        if name in built_in() or name in self._paths or self.objects(name):
            return True
        package = self._package(name)
        return bool(package and package.native)

    def starts_threads(self, name: str) -> bool:
        """Tell whether its own code can start threads, its BLAS and Fortran runtime aside."""
        return any(map(binaries.starts_threads, self._own_files(name)))

    def may_pin(self, name: str) -> bool:
        """Tell whether its code, its BLAS aside, can set a CPU mask, itself or via OpenMP."""
        if not self.is_native(name):
            return self._source_may_have(name, _SETS_MASK)
        files = self._own_files(name)
        return any(binaries.sets_masks(path) or binaries.uses_openmp(path) for path in files)

    def may_set_counts(self, name: str) -> bool:
        """Tell whether its own code can set the thread count of another library or a runtime."""
        if any(map(binaries.sets_counts, self._own_files(name))):
            return True
        return self._source_may_have(name, _SETS_COUNT)

    def _source_may_have(self, name: str, pattern: re.Pattern[str]) -> bool:
        """Tell whether its Python source matches, or cannot be found."""
        package = self._package(name)
        return not package or _source_has(Path(package.home, name), pattern)

    def _own_files(self, name: str) -> list[str]:
        paths = [found.path for found in self.objects(name)]
        return [self._root + path for path in paths if not _NUMERICS.search(path)]

    def is_runtime(self, path: str) -> bool:
        """Tell whether an object is a threading runtime, which may work for any library."""
        return path in self._objects and self._objects[path].kind in (*OPENMP, "tbb")

    def _package(self, name: str) -> Package | None:
        providers = self._packages.providing(name)
        if providers:
            return providers[-1]
        if name in self._paths:
            return self._packages.owning(self._paths[name])
        return None

    def describe(self, name: str) -> Library:
        probe = built_in().get(name)
        package = self._package(name)
        objects = self.objects(name)
        paths = [found.path for found in objects]
        files = [self._root + path for path in paths]
        discovered = Variables([], [])
        if not probe:  # the knobs of the runtimes that it bundles are known
            own = [self._root + found.path for found in objects if not found.kind]
            discovered = discover(name, own, self._packages)
        return Library(
            name=name,
            title=probe.title if probe else _title(name, package),
            package=package.name if package else None,
            version=package.version if package else None,
            tracker=package.tracker() if package else "",
            path=self._paths.get(name, ""),
            blas=list(dict.fromkeys(found.blas for found in objects if found.blas)),
            runtimes=[found.path for found in objects if found.kind],
            objects=paths,
            advice=probe.advice if probe else {},
            module=None if name in self._paths else name,
            examples=probe.examples if probe else {},
            knobs=probe.remedies if probe else [],
            variants=probe.variants if probe else {},
            variables=discovered.names,
            documented_variables=discovered.documented,
            has_workload=bool(probe and probe.workloads),
            starts_threads=self.starts_threads(name),
            sets_masks=any(map(binaries.sets_masks, files)),
        )

    def runtimes(self) -> list[Runtime]:
        runtimes = []
        for path, found in self._objects.items():
            if not found.kind:
                continue
            package = self._packages.owning(path)
            loaders = filter(None, [self._loaders.get(path), self.name(path)])
            runtime = Runtime(
                path=path,
                kind=found.kind,
                package=package.name if package else None,
                loaded_by=list(dict.fromkeys(loaders)),
                threads=found.threads,
            )
            runtimes.append(runtime)
        return runtimes

    def requirements(self, imported: Iterable[str] = ()) -> dict[str, str]:
        """Return the version of each package that brought a shared object or one of the modules."""
        packages = [self._packages.owning(path) for path in self._objects]
        packages.append(self._packages.named("threadpoolctl"))
        for module in set(imported):
            packages += self._packages.providing(module)
        versions = {package.name: package.version for package in packages if package}
        return dict(sorted(versions.items()))
