"""Found through PYTHONPATH by every Python that the command starts. Leaves `sys.path` as it should be."""

import importlib
import os
import sys
import types

_PACKAGE = "_interference_probes"
_OFTEN_MOCKED = ("os", "os.path", "posixpath", "genericpath", "time")
_ONE_OF_A_KIND = ("importlib", "encodings", "warnings")


def _is_python(module: types.ModuleType) -> bool:
    """Native modules keep state for the whole process, so a second copy would undo the first."""
    origin = getattr(getattr(module, "__spec__", None), "origin", None) or ""
    return origin != "built-in" and not origin.endswith((".so", ".pyd"))


def _import_privately(probes: str, name: str) -> types.ModuleType:
    """The observer gets its own copy of the standard library, which no mock reaches and which shadows no file."""
    hidden = {each: sys.modules.pop(each) for each in _OFTEN_MOCKED if each in sys.modules}
    before = set(sys.modules)
    sys.modules[_PACKAGE] = types.ModuleType(_PACKAGE)
    sys.modules[_PACKAGE].__path__ = [probes]
    try:
        return importlib.import_module(f"{_PACKAGE}.observer.{name}")
    finally:
        for each in set(sys.modules) - before:
            if not each.startswith(_ONE_OF_A_KIND) and _is_python(sys.modules[each]):
                del sys.modules[each]
        sys.modules.update(hidden)


def _observe(probes: str, folder: str) -> None:
    try:
        name = "remedy" if os.path.exists(os.path.join(folder, "quiet")) else "hooks"
        _import_privately(probes, name).install(folder)
    except (ImportError, SyntaxError, OSError, ValueError):
        return  # a child that runs an older Python, or as another user, or after the doctor has gone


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
        _observe(os.path.dirname(os.path.dirname(here)), os.environ.get("INTERFERENCE_DOCTOR_OBSERVE", ""))


_boot()
