"""What the benchmark scans. The first library of a pair is the culprit, if there is one."""

from __future__ import annotations

from dataclasses import dataclass, field

from interferencedoctor.model.report import FailOn


@dataclass(frozen=True)
class Case:
    libraries: str
    where: str  # an environment under .envs/, or the "faulty" or "healthy" fixtures
    fault: str | None = None  # the id of the finding that is right
    severity: FailOn = "error"
    env: dict[str, str] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        return self.libraries.split()

    @property
    def is_real(self) -> bool:
        return self.where not in ("faulty", "healthy")

    def __str__(self) -> str:
        variables = [f"{name}={value}" for name, value in self.env.items()]
        return " ".join([*variables, self.libraries])


def injected(factor: float) -> Case:
    return Case(
        "dragger metronome", "faulty", "unexplained:dragger", env={"DRAG_FACTOR": str(factor)}
    )


FOUR = Case("tvm cv2 mkl numpy", "demo", "affinity:tvm")
DEMO = Case("", "demo", "affinity:tvm")
TEN = Case("tvm cv2 mkl numpy scipy torch sklearn onnxruntime numba av", "ml", "affinity:tvm")
_REAL_PAIRS = {
    "demo": ("tbb cv2", "mkl tbb", "numpy scipy", "sklearn cv2", "libgomp numpy"),
    "ml": ("torch cv2", "onnxruntime numpy", "numba av"),
    "more": ("xgboost numpy", "lightgbm scipy"),
}
_TWINS = [
    Case(pair, "healthy")
    for pair in ("callpin victim", "dragger metronome", "spinner metronome", "loadpin metronome")
]
HEALTHY = [Case(pair, where) for where, pairs in _REAL_PAIRS.items() for pair in pairs] + 2 * _TWINS
REAL_FAULTS = [
    Case("mkl cv2", "demo", "affinity:mkl", env={"KMP_AFFINITY": "compact"}),
    Case("libgomp cv2", "demo", "affinity:libgomp", env={"OMP_PROC_BIND": "true"}),
    Case("numpy cv2", "demo", "spin:numpy", "warning"),
]
FIXTURE_FAULTS = [
    Case("loadpin victim", "faulty", "affinity:loadpin"),
    Case("callpin victim", "faulty", "affinity:callpin"),
    Case("spinner victim", "faulty", "spin:spinner", "warning"),
    Case("endless victim", "faulty", "spin:endless"),
    Case("resizer victim", "faulty", "thread-count:resizer"),
    injected(1.5),
]
FAULTS = FIXTURE_FAULTS + REAL_FAULTS
FACTORS = [1.1, 1.3, 2, 10]
