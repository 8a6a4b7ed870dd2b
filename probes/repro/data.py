"""The names that a script defines for itself."""

from typing import Any

VARIABLES: Any = None
CPUS: Any = None
CURE: Any = None
LIBRARIES: Any = None
ARMS: Any = None
WORK: Any = None
WATCH: Any = None
BLOCK_SECONDS: Any = None
PAUSE_SECONDS: Any = None
TURNS: Any = None
PACKAGES: Any = None
