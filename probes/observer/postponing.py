"""Puts a package's import off until its first use. One that is never used is never loaded."""

from __future__ import annotations

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from opcode import opname
from types import ModuleType
from typing import Any, Callable


class _Name:
    """What `from package import name` gives meanwhile."""

    def __init__(self, load: Callable[[], Any]) -> None:
        self.__load = load

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__load(), name)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.__load()(*arguments, **keywords)

    def __mro_entries__(self, bases: object) -> tuple[type]:
        return (self.__load(),)


class Postponed:
    """A finder and a loader of stand-ins. Only the user's own import statements get one."""

    def __init__(self, package: str, is_users: Callable[[Any], object]) -> None:
        self._package, self._is_users = package, is_users
        self._stand_ins: list[str] = []
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name.partition(".")[0] != self._package:
            return None
        importer = sys._getframe(1)
        while importer.f_back and importer.f_code.co_filename.startswith("<frozen"):
            importer = importer.f_back
        if self._stand_ins or self._is_users(importer):
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        self._give_way()
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        def attribute(name: str) -> Any:
            caller = sys._getframe(1)
            if name.startswith("__") and name != "__version__":
                raise AttributeError(name)
            if caller.f_code.co_filename.startswith("<frozen"):
                return None  # the import system asks if it is a submodule
            instruction = opname[caller.f_code.co_code[caller.f_lasti]]
            if instruction == "IMPORT_FROM" and self._is_users(caller):
                return _Name(lambda: self._real(module.__name__, name))
            return self._real(module.__name__, name)

        self._stand_ins.append(module.__name__)
        vars(module)["__getattr__"] = attribute

    def _give_way(self) -> None:
        if self in sys.meta_path:
            sys.meta_path.remove(self)
            for name in self._stand_ins:
                del sys.modules[name]
            for name in self._stand_ins:
                import_module(name)

    def _real(self, module: str, name: str) -> Any:
        self._give_way()
        return getattr(__import__(module, fromlist=[name]), name)
