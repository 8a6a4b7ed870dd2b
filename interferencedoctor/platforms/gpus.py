"""NVIDIA's GPUs, through NVML. Without a driver there are none, and nothing is said of them."""

import contextlib
import ctypes
import functools
import importlib
import os
from collections.abc import Collection, Iterator
from typing import Any

import psutil

from ..model.host import Gpu
from . import os_errors

_MB = 1 << 20


def has_started_cuda(pid: int) -> bool:
    """Tell whether a process has the device open that CUDA opens as it starts.

    NVML lists a process only later, once it has a context.
    """
    with os_errors.tolerated("gpus"):
        links = (os.path.realpath(entry.path) for entry in os.scandir(f"/proc/{pid}/fd"))
        return any(os.path.basename(link) == "nvidia-uvm" for link in links)
    return False


class Driver:
    """Asks NVML about the GPUs. Memory is in MB, by the GPU's number."""

    def __init__(self) -> None:
        self._nvml: Any = None
        self._handles: list[Any] = []
        self._error = ""
        try:
            self._nvml = nvml = importlib.import_module("pynvml")
        except ImportError:
            self._error = (
                "install the doctor's `gpu` extra, or `pip install nvidia-ml-py` beside it"
            )
            return
        try:
            nvml.nvmlInit()
            numbers = range(nvml.nvmlDeviceGetCount())
            self._handles = [nvml.nvmlDeviceGetHandleByIndex(number) for number in numbers]
        except nvml.NVMLError as error:
            self._error = f"NVML says: {error}"

    @contextlib.contextmanager
    def _tolerated(self) -> Iterator[None]:
        """Note an error of NVML's and go on. A GPU that is split by MIG refuses most questions."""
        try:
            yield
        except self._nvml.NVMLError as error:
            os_errors.note("gpus", "", f"NVML says: {error}")

    def _ask_each(self, question: str) -> dict[int, Any]:
        answers = {}
        for number, handle in enumerate(self._handles):
            with self._tolerated():
                answers[number] = getattr(self._nvml, f"nvmlDeviceGet{question}")(handle)
        return answers

    def gpus(self) -> list[Gpu]:
        names = self._ask_each("Name")
        found = []
        for number, memory in self._ask_each("MemoryInfo").items():
            found.append(Gpu(number, names.get(number, ""), memory.total // _MB))
        return found

    def used(self) -> dict[int, int]:
        memories = self._ask_each("MemoryInfo")
        return {number: memory.used // _MB for number, memory in memories.items()}

    def held(self, pids: Collection[int]) -> dict[int, int] | None:
        """Return the memory that these processes hold.

        Return None if they may hold some and NVML cannot say: in a container it knows only the
        host's process ids.
        """
        held = {}
        listed_pids = []
        for number, processes in self._ask_each("ComputeRunningProcesses").items():
            listed_pids += [process.pid for process in processes]
            sizes = [process.usedGpuMemory or 0 for process in processes if process.pid in pids]
            if sizes:
                held[number] = sum(sizes) // _MB
        if held:
            return held
        knows_our_ids = any(map(psutil.pid_exists, listed_pids))
        if knows_our_ids or not any(map(has_started_cuda, pids)):
            return {}
        if self._error:
            os_errors.note("gpus", "", self._error)
        return None

    def busy(self, pids: Collection[int]) -> float:
        """Return how many GPUs' worth of work is done on those that these processes use.

        Work that other processes gave them counts too.
        """
        held = self.held(pids)
        if held == {}:
            return 0.0
        percent = 0.0
        for number, rate in self._ask_each("UtilizationRates").items():
            if held is None or number in held:
                percent += rate.gpu
        return percent / 100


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
