"""One file per mechanism, found by listing this folder. Each defines MECHANISM."""

import importlib
import pkgutil

from ..mechanism import Mechanism

_FOUND: list[Mechanism] = [
    importlib.import_module(f"{__name__}.{module.name}").MECHANISM
    for module in pkgutil.iter_modules(__path__)
]
MECHANISMS = {
    mechanism.name: mechanism for mechanism in sorted(_FOUND, key=lambda found: found.order)
}
