"""Entry point: `python start.py MODULE` runs that module's `main` under a private package name.

The folder never stays on `sys.path`, so no file here can shadow a module of the user's.
"""

from __future__ import annotations

import importlib
import json
import os
import sys
from types import ModuleType

PACKAGE = "_interference_probes"
FOLDER = os.path.dirname(os.path.abspath(__file__))

# At the top level, because a child of multiprocessing's spawn runs this file to find its target.
sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != os.path.realpath(FOLDER)]
# A trial of other packages has a layer in place of a folder of the user's.
LAYERS = json.loads(os.environ.get("INTERFERENCE_DOCTOR_LAYERS", "{}"))
sys.path[:] = [LAYERS.get(entry, entry) for entry in sys.path]
sys.modules[PACKAGE] = ModuleType(PACKAGE)
sys.modules[PACKAGE].__path__ = [FOLDER]

if __name__ == "__main__":
    importlib.import_module(PACKAGE + "." + sys.argv.pop(1)).main()
