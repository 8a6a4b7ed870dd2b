"""Starts the observer in every Python of the command, which finds this file on PYTHONPATH.

It leaves `sys.path` as it would be without the doctor.
"""

import _thread
import importlib
import importlib.machinery
import marshal
import os
import sys
import types

_PACKAGE = "_interference_probes"
_FOLDER = os.environ.get("INTERFERENCE_DOCTOR_OBSERVE", "")
_OFTEN_MOCKED = ("os", "os.path", "posixpath", "genericpath", "time")
_ONE_OF_A_KIND = ("importlib", "encodings", "warnings")


def _is_python(module: types.ModuleType) -> bool:
    """Tell whether a module is plain Python. A second copy of a native one undoes the first."""
    origin = getattr(getattr(module, "__spec__", None), "origin", None) or ""
    return origin != "built-in" and not origin.endswith((".so", ".pyd"))


class _Loader(importlib.machinery.SourceFileLoader):
    """Keeps the observer's bytecode in the scratch folder, so that only one Python compiles it."""

    def get_code(self, name: str) -> "types.CodeType | None":
        file_name = f"{name}.{sys.hexversion:x}{sys.flags.optimize}.code"
        path = os.path.join(os.path.dirname(_FOLDER), file_name)
        try:
            with open(path, "rb") as file:
                return marshal.loads(file.read())
        except OSError:
            code = super().get_code(name)
        try:
            with open(f"{path}.{os.getpid()}", "wb") as draft:
                draft.write(marshal.dumps(code))
            os.replace(draft.name, path)
        except OSError:
            pass
        return code


def _import_privately(probes: str, name: str) -> types.ModuleType:
    """Import a module of the observer's, with its own copy of the standard library.

    No mock reaches that copy, and it shadows no file of the user's.
    """
    hidden = {module: sys.modules.pop(module) for module in _OFTEN_MOCKED if module in sys.modules}
    before = set(sys.modules)
    sys.modules[_PACKAGE] = types.ModuleType(_PACKAGE)
    sys.modules[_PACKAGE].__path__ = [probes]
    folders = [probes, os.path.join(probes, "observer")]
    for folder in folders:
        sys.path_importer_cache[folder] = importlib.machinery.FileFinder(folder, (_Loader, [".py"]))
    try:
        return importlib.import_module(f"{_PACKAGE}.observer.{name}")
    finally:
        for module in set(sys.modules) - before:
            if not module.startswith(_ONE_OF_A_KIND) and _is_python(sys.modules[module]):
                del sys.modules[module]
        sys.modules.update(hidden)
        for folder in folders:
            del sys.path_importer_cache[folder]


def _observe(probes: str, folder: str) -> None:
    is_main_interpreter = getattr(_thread, "_is_main_interpreter", lambda: True)
    if not os.path.isdir(folder) or not is_main_interpreter():
        return
    try:
        name = "quiet" if os.path.exists(os.path.join(folder, "quiet")) else "hooks"
        _import_privately(probes, name).install(folder)
    except (ImportError, SyntaxError, OSError, ValueError):
        return  # a child with an older Python, or of another user, or the doctor has gone


def _boot() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if entry != here]
    ours = sys.modules.pop("sitecustomize")
    try:
        importlib.import_module("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)
        _observe(os.path.dirname(os.path.dirname(here)), _FOLDER)


_boot()
