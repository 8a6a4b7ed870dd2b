"""NVIDIA's GPUs, through NVML. Without a driver there are none, and nothing is said of them."""

import contextlib
import ctypes
import functools
import importlib
import os
from collections.abc import Collection
from itertools import chain
from typing import Any

import psutil

from ..model.host import Gpu
from . import os_errors

_MB = 1 << 20
_DEVICES = ("nvidia-uvm", "dxg")  # the second is WSL's
_MEMORY = "DeviceGetMemoryInfo"
_PROCESSES = "DeviceGetComputeRunningProcesses"
_LOAD = "DeviceGetUtilizationRates"


def has_started_cuda(pid: int) -> bool:
    """Tell whether a process has the device open that CUDA opens as it starts.

    NVML lists a process only later, once it has a context.
    """
    with os_errors.tolerated("gpus"):
        links = (os.path.realpath(entry.path) for entry in os.scandir(f"/proc/{pid}/fd"))
        return any(os.path.basename(link) in _DEVICES for link in links)
    return False


class Driver:
    """Asks NVML about the GPUs. Memory is in MB, by the GPU's number.

    What NVML does not answer is unknown. It is noted as a miss only for a process that uses CUDA.
    """

    def __init__(self) -> None:
        self._nvml: Any = None
        self._handles: dict[int, Any] = {}
        self._instances: dict[int, list[Any]] = {}  # the parts of a GPU that is split by MIG
        self._errors: dict[tuple[str, int | None], str] = {}  # the last, by function and GPU
        try:
            self._nvml = importlib.import_module("pynvml")
        except ImportError:
            return
        self._call("Init", None)
        for number in range(self._call("DeviceGetCount", None) or 0):
            # The count includes the GPUs that this process may not use.
            if (handle := self._call("DeviceGetHandleByIndex", number, number)) is not None:
                self._handles[number] = handle
                self._instances[number] = self._instances_of(number, handle)

    def _call(self, function: str, gpu: int | None, *arguments: Any) -> Any:
        """Return NVML's answer, or None if it has none.

        pynvml raises more than NVMLError: an older driver gives NVMLLibraryMismatchError, and a
        name that is no text gives UnicodeDecodeError.
        """
        try:
            return getattr(self._nvml, f"nvml{function}")(*arguments)
        except Exception as error:
            self._errors[function, gpu] = _reason(error)
            return None

    def _instances_of(self, gpu: int, handle: Any) -> list[Any]:
        places = range(self._call("DeviceGetMaxMigDeviceCount", gpu, handle) or 0)
        found = [self._call("DeviceGetMigDeviceHandleByIndex", gpu, handle, at) for at in places]
        return [instance for instance in found if instance is not None]

    def _ask(self, gpu: int, *functions: str) -> list[Any]:
        """Return the GPU's answer to the first function that it has, or those of its instances."""
        for handles in (self._instances[gpu], [self._handles[gpu]]):
            for function in functions:
                answers = [self._call(function, gpu, handle) for handle in handles]
                if answers and None not in answers:
                    return answers
        return []

    def _note_unknown(self, check: str, function: str, gpu: int) -> None:
        reason = f"NVML says: {self._errors[function, gpu]}"
        os_errors.note(check, f"GPU {gpu}", reason)

    def _note_no_gpus(self) -> None:
        reason = "install the doctor's `gpu` extra, or `pip install nvidia-ml-py` beside it"
        if self._nvml:
            reason = f"NVML says: {next(iter(self._errors.values()), 'there is no GPU')}"
        os_errors.note("gpus", "", reason)

    def gpus(self) -> list[Gpu]:
        found = []
        for number, handle in self._handles.items():
            name = self._call("DeviceGetName", number, handle) or ""
            memory_mb = sum(memory.total for memory in self._ask(number, _MEMORY)) // _MB
            text = name.decode(errors="replace") if isinstance(name, bytes) else name
            found.append(Gpu(number, text, memory_mb or None))
        return found

    def used(self) -> dict[int, int]:
        """Return the memory in use on each GPU that tells."""
        used = {}
        for number in self._handles:
            if memories := self._ask(number, _MEMORY):
                used[number] = sum(memory.used for memory in memories) // _MB
        return used

    def _listed(self) -> dict[int, list[Any] | None]:
        """Return the processes on each GPU, or None for one that does not tell."""
        listed: dict[int, list[Any] | None] = {}
        for number in self._handles:
            answers = self._ask(number, _PROCESSES, f"{_PROCESSES}_v2")
            listed[number] = list(chain.from_iterable(answers)) if answers else None
        return listed

    def _in_use(self, pids: Collection[int]) -> dict[int, int | None]:
        """Return the GPUs that these processes use, or may use, each with the memory they hold.

        In a container NVML knows only the host's process ids, and on WSL no process's memory.
        """
        listed = self._listed()
        in_use: dict[int, int | None] = {}
        for number, processes in listed.items():
            sizes = [process.usedGpuMemory for process in processes or () if process.pid in pids]
            if sizes:
                in_use[number] = None if None in sizes else sum(sizes) // _MB
        if in_use or not any(map(has_started_cuda, pids)):
            return in_use
        if not listed:
            self._note_no_gpus()
        others = [process.pid for processes in listed.values() for process in processes or ()]
        knows_our_ids = any(map(psutil.pid_exists, others))
        return {gpu: None for gpu, known in listed.items() if known is None or not knows_our_ids}

    def held(self, pids: Collection[int]) -> dict[int, int] | None:
        """Return the memory that these processes hold, or None if they may hold an unknown size."""
        in_use = self._in_use(pids)
        unknown = [number for number, size in in_use.items() if size is None]
        for number in unknown:
            if not self._ask(number, _MEMORY):  # the whole card's figure cannot stand in either
                self._note_unknown("gpu-memory", _MEMORY, number)
        return None if unknown else {number: size or 0 for number, size in in_use.items()}

    def busy(self, pids: Collection[int]) -> float | None:
        """Return how many GPUs' worth of work is done on those that these processes use.

        Work that other processes gave them counts too. Return None if NVML does not tell.
        """
        in_use = self._in_use(pids)
        if not self._handles and any(map(has_started_cuda, pids)):
            return None
        percent = 0.0
        for number in in_use:
            rates = self._call(_LOAD, number, self._handles[number])
            if rates is None:
                self._note_unknown("gpu-load", _LOAD, number)
                return None
            percent += rates.gpu
        return percent / 100


def _reason(error: Exception) -> str:
    """pynvml asks the driver for the words of some errors, which may fail too."""
    with contextlib.suppress(Exception):
        return str(error)
    return type(error).__name__


@functools.cache
def driver() -> Driver | None:
    try:
        ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:
        return None
    return Driver()


def describe() -> list[Gpu]:
    found = driver()
    return found.gpus() if found else []
