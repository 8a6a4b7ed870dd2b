"""The names that a script defines for itself."""

from typing import Any

FAULT: Any = None
CURED: Any = None
BY_HAND: Any = None
CONTROLS: Any = None
VARIABLES: Any = None
CPUS: Any = None
PATIENCE: Any = None
FILES: Any = None
WRAPPER: Any = None
