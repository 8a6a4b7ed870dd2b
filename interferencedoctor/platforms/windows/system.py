"""The `System` of Windows."""

import os

from ..interface import System


class Windows(System):
    def default_cache_folder(self) -> str:
        return os.environ.get("LOCALAPPDATA") or super().default_cache_folder()
