"""What can be known of a process that was not started by the doctor: its libraries, its pools and its suspects."""

from __future__ import annotations

import contextlib
import os
import re
from collections import Counter

import psutil
from msgspec.structs import replace

from ..host.binaries import sets_masks, starts_threads, stem
from ..host.catalog import built_in
from ..host.interpreter import runtime_variables
from ..host.packages import Packages
from ..host.stacks import Frame
from ..host.threads import ThreadSample
from ..model.base import Location
from ..model.evidence import Experiment
from ..model.setting import Environment
from .casualties import library_frames
from .journal import SharedObject
from .libraries import Libraries
from .story import Pool
from .watcher import Key, Watcher

# From outside, only its name tells a runtime.
_RUNTIMES = {
    "gomp": "libgomp",
    "kmp": "libi?omp",
    "openblas": "lib(scipy_)?openblas",
    "mkl": "libmkl_rt",
    "blis": "libblis",
    "tbb": r"libtbb$",
}
_PACKAGE_FOLDER = re.compile(r".*[/\\](site|dist)-packages(?=[/\\])")
_SAME_BIRTH = 0.025  # seconds


def _shared_objects(pids: list[int]) -> list[str]:
    paths: list[str] = []
    for pid in pids:
        with contextlib.suppress(psutil.Error, AttributeError):
            paths += [each.path for each in psutil.Process(pid).memory_maps()]
    return [path for path in dict.fromkeys(paths) if re.search(r"\.(so|dll|pyd)\b", path)]


def _pools(pid: int, threads: list[ThreadSample]) -> dict[Key, Pool]:
    """Threads of one name that were born together are taken for a pool."""
    found: dict[Key, Pool] = {}
    latest: dict[str, tuple[float, Pool]] = {}
    for thread in sorted(threads, key=lambda thread: (thread.started, thread.tid)):
        name = re.sub(r"[-_:/ ]*\d+$", "", thread.name)
        born, pool = latest.get(name, (-1.0, None))
        if pool is None or thread.started - born > _SAME_BIRTH:
            pool = Pool(None, f"pool {len(set(found.values())) + 1} ({name})")
        found[pid, thread.tid], latest[name] = pool, (thread.started, pool)
    return found


class Outside:
    def __init__(self, process: psutil.Process, pids: list[int]) -> None:
        """Reads what a process that ends would take with it."""
        self.command: list[str] = []
        self.pools: dict[Key, Pool] = {}
        self.stacks: dict[int, list[Frame]] = {}  # of each main thread
        python, variables = "", {}
        with contextlib.suppress(psutil.Error):
            self.command, python, variables = process.cmdline(), process.exe(), process.environ()
        paths = _shared_objects(pids)
        folders = list(dict.fromkeys(match[0] for match in map(_PACKAGE_FOLDER.match, paths) if match))
        prefixes = list(dict.fromkeys(re.sub(r"[/\\]lib\w*[/\\].*", "", folder) for folder in folders))
        self.libraries = Libraries(
            Packages(folders, prefixes[0] if prefixes else os.path.dirname(os.path.dirname(python)))
        )
        for path in paths:
            kind = next((kind for kind, name in _RUNTIMES.items() if re.match(name, stem(path))), None)
            blas = f"{kind} ({os.path.basename(path)})" if kind in ("openblas", "mkl", "blis") else None
            self.libraries.add(SharedObject(path, kind, blas), None)
        self._paths = paths
        started_as = self.command[0] if self.command and os.path.isabs(self.command[0]) else ""
        self.environment = Environment(
            python=started_as if "python" in os.path.basename(started_as) else python,
            prefixes=prefixes,
            chosen_because=f"process {process.pid}",
            variables=runtime_variables(variables),
            libraries=[self.libraries.describe(name) for name in self.libraries.loaded],
            runtimes=self.libraries.runtimes(),
            requirements=self.libraries.requirements(),
        )

    def learn(self, watcher: Watcher, dumps: dict[int, dict[int, list[Frame]]]) -> None:
        """py-spy lists the Python threads, so the rest are native. Without it only the main one is known to be."""
        self.stacks = {pid: threads.get(pid, []) for pid, threads in dumps.items()}
        for pid in {pid for pid, _ in watcher.lives}:
            own = [life.total for (each, tid), life in watcher.lives.items() if each == pid and tid != pid]
            self.pools |= _pools(pid, [thread for thread in own if thread.tid not in dumps.get(pid, {})])

    def suspects(self, *symbols: str) -> list[str]:
        """The libraries whose code names any of these symbols; those that `scan` has a probe for come first."""
        names = self.libraries.names(
            [
                path
                for path in self._paths
                if self.libraries.name(path) and (starts_threads if "pthread_create" in symbols else sets_masks)(path)
            ]
        )
        return sorted(names, key=lambda name: name not in built_in())[:8]

    def at_work(self, pids: list[int]) -> str | None:
        """The library that these processes were in when their stacks were taken."""
        frames = (library_frames(self.stacks.get(pid, [])) for pid in pids)
        names = Counter(name for each in frames for name in self.libraries.names([frame.file for frame in each[:1]]))
        return names.most_common(1)[0][0] if names else None

    def users_line(self, pids: list[int]) -> Location | None:
        frames = (frame for pid in pids for frame in self.stacks.get(pid, []) if not frame.native)
        own = (frame for frame in frames if not re.search(r"-packages[/\\]|[/\\]lib[/\\]python\d|^<", frame.file))
        return next((Location(frame.file, frame.line) for frame in own), None)

    def attributed(self, experiment: Experiment) -> Experiment:
        """A pool's owner is known only if it is the one suspect, or the library that the callers are in."""
        pids, suspects = list(self.stacks), self.suspects("pthread_create")
        culprit = self.at_work(pids) or (suspects[0] if len(suspects) == 1 else None)
        return replace(experiment, culprit=culprit, victim=culprit, suspects=[] if culprit else suspects)
