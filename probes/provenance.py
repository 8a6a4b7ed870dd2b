"""Finds which package in a chain of imports made a change: `import tvm` may import torch."""

from __future__ import annotations

import importlib._bootstrap
import os
import threading
from typing import Any

from . import state

_STDLIB = os.path.dirname(os.__file__)


def _is_stdlib(spec: Any) -> bool:
    origin = spec.origin or ""
    return not os.path.isabs(origin) or (origin.startswith(_STDLIB) and "-packages" not in origin)


class ImportChains:
    """While entered, maps each changed setting and new thread to the packages being imported."""

    def __init__(self) -> None:
        self.chains: dict[tuple[str, str], list[str]] = {}
        self.births: dict[int, list[str]] = {tid: [] for tid in state.thread_ids()}
        # Threads that start after the float mode has changed keep it.
        self.inherited: list[dict[str, Any]] = []
        self._float_mode = state.float_mode()
        self._stack: list[str] = []
        self._settings = state.settings()
        self._bootstrap: Any = importlib._bootstrap
        self._load = self._bootstrap._load_unlocked

    def __enter__(self) -> ImportChains:
        self._bootstrap._load_unlocked = self._watched_load
        return self

    def __exit__(self, *_: object) -> None:
        self._bootstrap._load_unlocked = self._load

    def _watched_load(self, spec: Any) -> Any:
        package = spec.name.partition(".")[0]
        if (
            self._stack[-1:] == [package]
            or _is_stdlib(spec)
            or threading.current_thread() != threading.main_thread()
        ):
            return self._load(spec)
        self._account()
        self._stack.append(package)
        try:
            return self._load(spec)
        finally:
            self._account()
            self._stack.pop()

    def _account(self) -> None:
        """Charge what has changed since the last call to the imports that are under way."""
        now = state.settings()
        chain = list(dict.fromkeys(self._stack))
        for change in state.differences(self._settings, now):
            self.chains[change["kind"], change["subject"]] = chain
        born = set(state.thread_ids()) - set(self.births)
        mode = self._settings["float"][""]
        self.births.update(dict.fromkeys(born, chain))
        if born and chain and mode != self._float_mode:
            self.inherited.append({"kind": "inherited", "after": mode, "chain": chain})
        self._settings = now
