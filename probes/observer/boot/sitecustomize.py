"""Found through PYTHONPATH by the program and by every Python that it starts. Leaves `sys.path` as it should be."""

import importlib
import os
import sys
import types


def _observe(probes: str, folder: str) -> None:
    package = types.ModuleType("_interference_probes")
    package.__path__ = [probes]
    sys.modules[package.__name__] = package
    try:
        importlib.import_module(package.__name__ + ".observer.hooks").install(folder)
    except (ImportError, SyntaxError, OSError):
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
