"""Gives modules and shared objects the names that `scan` uses, and keeps what each library loaded."""

import functools
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from ..inventory import binaries
from ..inventory.catalog import built_in
from ..inventory.packages import Package, Packages
from ..model.host import Library, Runtime
from ..platforms.os_errors import read_text
from ..subjects.workers.worker import SharedObject

_IN_PACKAGE = re.compile(r"[/\\](?:site|dist)-packages[/\\](\w+)")
_SETS_MASK = re.compile("setaffinity|cpu_affinity")
_SETS_COUNT = re.compile(r"(set_num_threads|setNumThreads|threadpool_limits)\(")
_NUMERICS = re.compile("openblas|libgfortran")


def _is_path(name: str) -> bool:
    return bool(re.search(r"[/\\]|\.(so|dylib|dll)\b", name))


@functools.cache
def _source_has(module: Path, pattern: re.Pattern[str]) -> bool:
    """Whether the Python source of a module or a package matches, its tests aside."""
    files = [module.with_suffix(".py"), *module.glob("**/*.py")]
    code = [file for file in files if "tests" not in file.relative_to(module.parent).parts]
    return any(pattern.search(read_text(file, "packages")) for file in code)


class Libraries:
    def __init__(
        self, packages: Packages, parts: Mapping[str, str] | None = None, root: str = ""
    ) -> None:
        """`parts` maps modules to the library that they are the native half of: jaxlib to jax.

        The shared objects lie under `root`.
        """
        self._packages, self._root = packages, root
        self._parts = parts or {}
        self._objects: dict[str, SharedObject] = {}
        self._loaders: dict[str, str] = {}  # by shared object
        self._paths: dict[str, str] = {}  # of the libraries that are a shared object and no module
        self._names: dict[str, str | None] = {}

    def name(self, module_or_path: str) -> str | None:
        """None for the interpreter's and the system's own objects."""
        if module_or_path not in self._names:
            name = self._of_object(module_or_path) if _is_path(module_or_path) else module_or_path
            self._names[module_or_path] = self._parts.get(name or "", name)
        return self._names[module_or_path]

    def names(self, modules_or_paths: list[str]) -> list[str]:
        return list(dict.fromkeys(filter(None, map(self.name, modules_or_paths))))

    def installed_as(self, path: str) -> str | None:
        """The module of the package that brought a shared object."""
        package = self._packages.owning(path)
        modules = sorted(
            package.modules if package else (),
            key=lambda each: (each not in built_in(), each[0] == "_"),
        )
        inside = _IN_PACKAGE.search(path)
        return (
            inside[1]
            if inside and (inside[1] in modules or not modules)
            else next(iter(modules), None)
        )

    def _of_object(self, path: str) -> str | None:
        if binaries.is_platform_code(path):
            return None
        probe = next((each.name for each in built_in().values() if each.matches(path)), None)
        name = self.installed_as(path)
        if not name:
            name = self._loaders.get(os.path.realpath(path)) or probe or binaries.stem(path)
            if name in (probe, binaries.stem(path)) and name not in self._names.values():
                self._paths.setdefault(name, path)
        return name

    def add(self, found: SharedObject, loader: str | None) -> None:
        self._objects.setdefault(found.path, found)
        if loader:
            self._loaders.setdefault(found.path, loader)

    def objects(self, name: str) -> list[SharedObject]:
        return [each for path, each in self._objects.items() if self._owner(path) == name]

    def _owner(self, path: str) -> str | None:
        """Two copies of OpenMP loaded by name are two libraries; one that a module pulls in is the module's."""
        return (
            self.name(path)
            if path in self._loaders or self._objects[path].kind or self.installed_as(path)
            else None
        )

    @property
    def loaded(self) -> list[str]:
        """Those with native code, in the order that they loaded it."""
        owners = (
            name for path in self._objects for name in (self._owner(path), self._loaders.get(path))
        )
        return list(dict.fromkeys(filter(None, owners)))

    def is_native(self, name: str) -> bool:
        """False for a package of plain Python."""
        package = self._package(name)
        return (
            name in built_in()
            or name in self._paths
            or bool(self.objects(name) or (package and package.native))
        )

    def starts_threads(self, name: str) -> bool:
        """Whether its own code can, as opposed to the BLAS and the Fortran runtime that it brings along."""
        return any(map(binaries.starts_threads, self._own_files(name)))

    def may_pin(self, name: str) -> bool:
        """Whether its own code can set a CPU mask, by itself or through OpenMP. Its BLAS does not count."""
        if self.is_native(name):
            return any(
                binaries.sets_masks(path) or binaries.uses_openmp(path)
                for path in self._own_files(name)
            )
        return self._may_say(name, _SETS_MASK)

    def may_set_counts(self, name: str) -> bool:
        """Whether its own code can set the thread count of another library or of a runtime."""
        return any(map(binaries.sets_counts, self._own_files(name))) or self._may_say(
            name, _SETS_COUNT
        )

    def _may_say(self, name: str, pattern: re.Pattern[str]) -> bool:
        """Whether its Python source matches, or cannot be found."""
        package = self._package(name)
        return not package or _source_has(Path(package.home, name), pattern)

    def _own_files(self, name: str) -> list[str]:
        return [
            self._root + each.path for each in self.objects(name) if not _NUMERICS.search(each.path)
        ]

    def is_runtime(self, path: str) -> bool:
        """Whether a shared object is a threading runtime, whose threads may work for any library."""
        return path in self._objects and self._objects[path].kind in ("gomp", "kmp", "tbb")

    def _package(self, name: str) -> Package | None:
        found = self._packages.providing(name)
        return (
            found[-1]
            if found
            else self._packages.owning(self._paths[name])
            if name in self._paths
            else None
        )

    def describe(self, name: str) -> Library:
        probe, package, objects = built_in().get(name), self._package(name), self.objects(name)
        paths = [each.path for each in objects]
        files = [self._root + path for path in paths]
        return Library(
            name=name,
            title=probe.title if probe else name,
            package=package.name if package else None,
            version=package.version if package else None,
            path=self._paths.get(name, ""),
            blas=list(dict.fromkeys(each.blas for each in objects if each.blas)),
            runtimes=[each.path for each in objects if each.kind],
            objects=paths,
            advice=probe.advice if probe else {},
            module=None if name in self._paths else name,
            knobs=probe.remedies if probe else [],
            variants=probe.variants if probe else {},
            variables=[] if probe else binaries.variable_names(files[:20]),
            has_workload=bool(probe and probe.workloads),
            starts_threads=self.starts_threads(name),
            sets_masks=any(map(binaries.sets_masks, files)),
        )

    def runtimes(self) -> list[Runtime]:
        return [
            Runtime(
                path=path,
                kind=found.kind,
                package=package.name if (package := self._packages.owning(path)) else None,
                loaded_by=list(
                    dict.fromkeys(filter(None, (self._loaders.get(path), self.name(path))))
                ),
                threads=found.threads,
            )
            for path, found in self._objects.items()
            if found.kind
        ]

    def requirements(self, imported: Iterable[str] = ()) -> dict[str, str]:
        packages = [
            *map(self._packages.owning, self._objects),
            self._packages.named("threadpoolctl"),
        ]
        packages += [
            package for module in set(imported) for package in self._packages.providing(module)
        ]
        return dict(
            sorted({package.name: package.version for package in packages if package}.items())
        )
