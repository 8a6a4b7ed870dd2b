"""Known cases of real packages: its program, and the right answer."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import Literal

from tests.fixtures import field as sources

from ..environments import ROOT

PROGRAMS = ROOT / "tests" / "programs"


@dataclass(frozen=True)
class FieldCase:
    title: str
    environment: str
    program: str  # the source of program.py
    answer: str  # a pattern for the id of the right finding
    symptom: Literal["slow", "fails", "hangs"] = "fails"
    culprit: str = ""  # a pattern for the names of its files, for the other tools
    command: str = "python program.py"
    load: str = ""  # for a server: clients, and the requests of each
    variables: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    quota: int | None = None
    display: bool = False


def _read(name: str) -> str:
    return (PROGRAMS / name).read_text()


def _frames_after(setup: str, between: str = "pass") -> str:
    """Return a program that runs `setup`, then converts frames with `between` before each."""
    return (
        f"{setup}\n"
        "import cv2, numpy\n"
        'frame = numpy.full((1080, 1920, 3), 77, "uint8")\n'
        "for _ in range(1000):\n"
        f"    {between}\n"
        "    cv2.cvtColor(frame, cv2.COLOR_BGR2HSV)"
    )


_BLAS = "numpy|openblas"
_SERVER = "gunicorn --bind=unix:socket"
_MKL = """import ctypes, glob, sys, numpy
mkl = ctypes.CDLL(glob.glob(sys.prefix + "/lib/libmkl_rt.so*")[0])
matrices, one = numpy.ones((3, 512, 512), "float32"), ctypes.c_float(1)
a, b, c = (ctypes.c_void_p(each.ctypes.data) for each in matrices)
mkl.cblas_sgemm(101, 111, 111, 512, 512, 512, one, a, 512, b, 512, one, c, 512)"""
_SESSION = """import numpy, onnxruntime, sessions
model, batch = sessions.session(), {"x": numpy.ones((256, 256), "float32")}"""
_IN_PACKAGES = {"PYTHONPATH": "site-packages"}
_NOT_ROOT = sources.NOT_ROOT if os.getuid() == 0 else []

FAULTS = [
    FieldCase(
        "TVM pins OpenCV",
        "demo",
        _frames_after("import tvm\ntvm.runtime.num_threads()"),
        "affinity:tvm",
        "slow",
        "tvm",
    ),
    FieldCase(
        "MKL pins OpenCV",
        "demo",
        _frames_after(_MKL),
        "affinity:mkl",
        "slow",
        "mkl|iomp",
        variables={"KMP_AFFINITY": "compact"},
    ),
    FieldCase(
        "OpenBLAS spins",
        "demo",
        _frames_after("import numpy\nx = numpy.ones((384, 384), 'float32')", "x @ x"),
        "spin:numpy",
        "slow",
        _BLAS,
    ),
    FieldCase(
        "PyTorch spins",
        "ml",
        _frames_after("import torch\nx = torch.rand(256, 256) / 99", "(x @ x).exp()"),
        "spin:torch",
        "slow",
        "torch",
    ),
    FieldCase(
        "ONNX Runtime spins",
        "ml",
        _frames_after(_SESSION, "model.run(None, batch)"),
        "spin:onnxruntime",
        "slow",
        "onnxruntime",
        files={"sessions.py": _read("sessions.py")},
    ),
    FieldCase(
        "Intel's and LLVM's OpenMP abort",
        "demo",
        sources.TWO_OPENMPS,
        "duplicate-runtime:libiomp+libomp",
        "fails",
        "libi?omp",
    ),
    FieldCase(
        "a child hangs after KMeans",
        "demo",
        _read("forked.py"),
        "fork:sklearn",
        "hangs",
        "sklearn|scikit",
    ),
    FieldCase(
        "gevent flushes subnormals",
        "gevent",
        "import gevent\nassert float('5e-324') * 1.0",
        "float-mode:gevent",
        "fails",
        "gevent",
    ),
    FieldCase(
        "highspy and OR-Tools",
        "highs",
        "import highspy, ortools.linear_solver.pywraplp",
        "import-order:highspy+*",
        "fails",
        "highs",
    ),
    FieldCase(
        "Numba resizes PyTorch's pool",
        "ml",
        sources.RESIZED,
        "thread-count:numba",
        "fails",
        "numba",
        variables={"OMP_NUM_THREADS": "1"},
    ),
    FieldCase(
        "two OpenCV wheels",
        "clash",
        sources.ONE_OPENCV,
        "file-clash:cv2",
        "fails",
        "opencv|cv2",
    ),
    FieldCase(
        "OpenBLAS under a quota",
        "demo",
        _read("throttled.py").replace("range(150)", "range(600)"),
        "quota:numpy",
        "slow",
        _BLAS,
        quota=1,
    ),
    FieldCase(
        "two spawned workers",
        "demo",
        _read("workers.py"),
        "oversubscription:numpy",
        "slow",
        _BLAS,
    ),
    FieldCase(
        "netCDF4's HDF5 answers h5py",
        "hdf5",
        sources.SCALES,
        "import-order:h5py+netCDF4",
        culprit="netCDF4",
    ),
    FieldCase(
        "OpenCV redirects Qt's plugins",
        "qt",
        sources.QT_WINDOW,
        "environment:cv2",
        culprit="opencv|cv2",
        display=True,
    ),
    FieldCase(
        "Numba ends a forked child",
        "layers",
        sources.NUMBA_FORK + "        exit(child.exitcode)",
        "fork:numba",
        culprit="numba|libgomp",
    ),
    FieldCase(
        "CTranslate2 flushes subnormals",
        "subnormals",
        sources.SUBNORMALS + "\nassert (tiny @ tiny).all()",
        "float-mode:ctranslate2",
        culprit="ctranslate2",
    ),
    FieldCase(
        "two ONNX Runtime wheels",
        "providers",
        sources.PROVIDERS,
        "file-clash:onnxruntime",
        culprit="onnxruntime",
    ),
    FieldCase(
        "imshow spins after PyAV",
        "window",
        sources.SHOW_IMAGE,
        "import-order:av+cv2",
        "hangs",
        r"\bav\b",
        display=True,
    ),
    FieldCase(
        "pyproj crashes after osmium",
        "projection",
        sources.PROJECTION,
        "import-order:osmium+pyproj",
        culprit="osmium",
    ),
    FieldCase(
        "SciPy and highspy",
        "pybind",
        "import scipy.optimize, highspy",
        "import-order:highspy+scipy",
        "fails",
        "highs",
    ),
    FieldCase(
        "OpenBLAS cannot start threads",
        "hdf5",
        sources.THREAD_LIMIT,
        "*:numpy",
        culprit=_BLAS,
        command=" ".join([*_NOT_ROOT, "python program.py"]),
    ),
    FieldCase(
        "OpenCV built for NumPy 1",
        "abi",
        "import numpy\nimport cv2",
        "package-version:numpy",
        "fails",
        "numpy-2",
    ),
    FieldCase(
        "gunicorn preloads XGBoost",
        "preload",
        sources.PRELOADED,
        "fork:xgboost",
        "hangs",
        "xgboost",
        command=f"{_SERVER} --preload program:application",
        load="1 2",
    ),
    FieldCase(
        "TVM's pin in an installed package",
        "apps",
        "import cv2, tvm",
        "affinity:tvm",
        "slow",
        "tvm",
        command="python -m frames",
        variables=_IN_PACKAGES,
        files={"site-packages/frames.py": sources.FOUNDING + "main(600)"},
    ),
    FieldCase(
        "TVM's pin under pytest --cov",
        "apps",
        sources.FOUNDING.replace("=250", "=600"),
        "affinity:tvm",
        "slow",
        "tvm",
        command="pytest -q --cov=. program.py",
    ),
    FieldCase(
        "a service with three pools",
        "ml",
        _read("service.py"),
        "oversubscription:[tn]*",
        "slow",
        f"torch|{_BLAS}",
        command=f"{_SERVER} --no-control-socket --workers=2 program:application",
        load="3 16",
    ),
    FieldCase(
        "a forked pool of workers",
        "demo",
        _read("batch.py"),
        "oversubscription:numpy",
        "slow",
        _BLAS,
        command="python program.py 120",
    ),
    FieldCase(
        "three idle ONNX Runtime sessions",
        "sessions",
        _read("sessions.py"),
        "spin:onnxruntime",
        "slow",
        "onnxruntime",
        command="python program.py 3",
    ),
    FieldCase(
        "a session sized for the host",
        "sessions",
        _read("sessions.py"),
        "oversubscription:onnxruntime",
        "slow",
        "onnxruntime",
        command="taskset -c 1 python program.py 1",
    ),
    FieldCase(
        "a child inherits PyTorch's pin",
        "ml",
        sources.LAUNCHER,
        "affinity:torch",
        "slow",
        "torch",
        variables={"GOMP_CPU_AFFINITY": "0-1"},
    ),
    FieldCase(
        "BLAS inside a Numba loop",
        "nested",
        _read("nested.py"),
        "oversubscription:*py",
        "slow",
        _BLAS,
    ),
]
# The answer is a note that must be there, with no accusation.
# After "!", it is a false note that must not be there.
NO_FAULTS = [
    FieldCase(
        "a read waits for MXNet", "mxnet", _read("lookalikes/mxnet_dot.py"), "deferred-work:mxnet"
    ),
    FieldCase(
        "a first conversion to Lab",
        "demo",
        _read("lookalikes/convert.py"),
        "warm-up:cv2",
        command="python program.py Lab",
    ),
    FieldCase(
        "tiny tensor operations",
        "ml",
        _read("lookalikes/boxes.py"),
        "small-calls:torch",
        command="python program.py loop",
    ),
    FieldCase("the program's own crash", "demo", sources.WILD_POINTER, "unexplained:program"),
    FieldCase("Qt without a display", "qt-headless", sources.QT_WINDOW, "unexplained:program"),
    FieldCase("plain Python", "demo", _read("plain.py"), "hot-spot:program"),
    *(
        FieldCase(f"no {name}", "ml", source, f"!{name}:*")
        for name, source in sources.NO_LOOK_ALIKES.items()
    ),
]
