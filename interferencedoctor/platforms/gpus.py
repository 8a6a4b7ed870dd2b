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
    """CUDA opens this device as it starts. NVML lists a process only later, once it has a context."""
    with os_errors.tolerated("gpus"):
        links = (os.path.realpath(entry.path) for entry in os.scandir(f"/proc/{pid}/fd"))
        return any(os.path.basename(link) == "nvidia-uvm" for link in links)
    return False


class Driver:
    """Memory is in MB, by the GPU's number."""

    def __init__(self) -> None:
        self._nvml: Any = None
        self._handles: list[Any] = []
        self._trouble = ""
        try:
            self._nvml = nvml = importlib.import_module("pynvml")
        except ImportError:
            self._trouble = (
                "install the doctor's `gpu` extra, or `pip install nvidia-ml-py` beside it"
            )
            return
        try:
            nvml.nvmlInit()
            self._handles = list(
                map(nvml.nvmlDeviceGetHandleByIndex, range(nvml.nvmlDeviceGetCount()))
            )
        except nvml.NVMLError as error:
            self._trouble = f"NVML says: {error}"

    @contextlib.contextmanager
    def _tolerated(self) -> Iterator[None]:
        """A GPU that is split by MIG, for one, refuses most questions."""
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
        names, memories = self._ask_each("Name"), self._ask_each("MemoryInfo")
        return [
            Gpu(number, names.get(number, ""), memory.total // _MB)
            for number, memory in memories.items()
        ]

    def used(self) -> dict[int, int]:
        return {
            number: memory.used // _MB for number, memory in self._ask_each("MemoryInfo").items()
        }

    def held(self, pids: Collection[int]) -> dict[int, int] | None:
        """Null if they may hold some, and NVML cannot say: in a container it knows only the host's process ids."""
        listed = self._ask_each("ComputeRunningProcesses")
        own = {
            number: [each.usedGpuMemory for each in listed[number] if each.pid in pids]
            for number in listed
        }
        if any(own.values()):
            return {
                number: sum(filter(None, sizes)) // _MB for number, sizes in own.items() if sizes
            }
        knows_ours = any(
            psutil.pid_exists(each.pid) for processes in listed.values() for each in processes
        )
        if knows_ours or not any(map(has_started_cuda, pids)):
            return {}
        if self._trouble:
            os_errors.note("gpus", "", self._trouble)
        return None

    def busy(self, pids: Collection[int]) -> float:
        """GPUs' worth of work on those that these processes use, whoever gave it."""
        held = self.held(pids)
        rates = self._ask_each("UtilizationRates") if held != {} else {}
        return (
            float(sum(rate.gpu for number, rate in rates.items() if held is None or number in held))
            / 100
        )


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
