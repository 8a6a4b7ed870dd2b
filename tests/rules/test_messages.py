import html
import json
import textwrap
import time

import pytest
from support import ROOT

from interferencedoctor.rules.messages import MESSAGES, matches

LIB = "/home/ann/env/lib/python3.11/site-packages"
TORCH = r'Error loading "C:\new\torch\lib\torch_cpu.dll" or one of its dependencies.'
# Each row is the name, a part of the meaning, and the text.
TABLE = rf"""
numpy-abi | NumPy 2.2.6 is | A module that was compiled using NumPy 1.x cannot be run in NumPy 2.2.6 as it may crash.
numpy-abi | numpy.dtype | ValueError: numpy.dtype size changed, may indicate binary incompatibility. Expected 96 from C header, got 88 from PyObject
numpy-abi | 0x10 | RuntimeError: module compiled against API version 0x10 but this version of numpy is 0xe
numpy-abi | 0x12 | RuntimeError: module was compiled against NumPy C-API version 0x12 (NumPy 2.0)
numpy-abi | 0x2000000 | RuntimeError: module compiled against ABI version 0x1000009 but this version of numpy is 0x2000000
numpy-abi | C API | AttributeError: _ARRAY_API not found
numpy-abi | C API | ImportError: numpy.core.multiarray failed to import
cython-size | pyarrow.lib.Table | ValueError: pyarrow.lib.Table size changed, may indicate binary incompatibility.
hdf5-version | 1.10.4, and HDF5 1.10.5 | Warning! ***HDF5 library version mismatched error*** Headers are 1.10.4, library is 1.10.5
hdf5-version | HDF5 | Warning! ***HDF5 library version mismatched error***
hdf5-version | against HDF5 1.14.2 | UserWarning: h5py is running against HDF5 1.14.3 when it was built against 1.14.2, this may cause problems
protobuf-version | 6.31.1, and protobuf 5.29.5 is | VersionError: Detected incompatible Protobuf Gencode/Runtime versions when loading a/b.proto: gencode 6.31.1 runtime 5.29.5. Runtime version cannot be older
protobuf-version | protoc | TypeError: Descriptors cannot be created directly.
libxml2-version | lxml | xmlsec.InternalError: (-1, 'lxml & xmlsec libxml2 library version mismatch')
torch-operator | torchvision::nms | RuntimeError: operator torchvision::nms does not exist
pybind11-registered | ObjSense | ImportError: generic_type: type "ObjSense" is already registered!
proj-database | proj.db | PROJ: /usr/share/proj/proj.db contains DATABASE.LAYOUT.VERSION.MINOR = 2 whereas a number >= 3 is expected.
openmp-duplicate | libiomp5md.dll stopped | OMP: Error #15: Initializing libiomp5md.dll, but found libomp140.x86_64.dll already initialized.
openmp-duplicate | Two OpenMP | OMP: Error #15
no-more-threads | OpenMP | OMP: Error #34: System unable to allocate necessary resources for OMP thread:
no-more-threads | OpenMP | libgomp: Thread creation failed: Resource temporarily unavailable
openmp-variable | OMP_NUM_THREADS | libgomp: Invalid value for environment variable OMP_NUM_THREADS
openmp-fork | forked | Terminating: fork() called from a process already using GNU OpenMP, this is unsafe.
openmp-intel-and-llvm | both | Found Intel OpenMP ('libiomp') and LLVM OpenMP ('libomp') loaded at the same time.
no-more-threads | OpenBLAS | OpenBLAS blas_thread_init: pthread_create failed for thread 1 of 64: Operation not permitted
openblas-regions | built for | BLAS : Program is Terminated. Because you tried to allocate too many memory regions.
openblas-in-openmp | nested | OpenBLAS Warning : Detect OpenMP Loop and this application may hang.
openblas-fork | hang | OpenBLAS Warning ... cannot install fork handler. You may meet hang after fork.
mkl-threading-layer | libgomp-a34b3233.so.1 is | Error: mkl-service + Intel(R) MKL: MKL_THREADING_LAYER=INTEL is incompatible with libgomp-a34b3233.so.1 library.
mkl-cannot-load | libmkl_avx2.so.2. | Intel oneMKL FATAL ERROR: Cannot load libmkl_avx2.so.2 or libmkl_def.so.2.
mkl-function | mkl_blas_avx2_get | Intel MKL FATAL ERROR: Error on loading function mkl_blas_avx2_get.
mkl-parameter | DGELSD | Intel MKL ERROR: Parameter 6 was incorrect on entry to DGELSD.
qt-plugin | OpenCV's folder | qt.qpa.plugin: Could not load the Qt platform plugin "xcb" in "{LIB}/cv2/qt/plugins" even though it was found.
qt-plugin | could not start it | qt.qpa.plugin: Could not load the Qt platform plugin "xcb" in "" even though it was found.
qt-plugin | wayland | qt.qpa.plugin: Could not find the Qt platform plugin "wayland" in ""
qt-plugin | any platform | This application failed to start because no Qt platform plugin could be initialized.
qt-version | 5.15.3 and of Qt 5.15.2 | Cannot mix incompatible Qt library (5.15.3) with this library (5.15.2)
qt-version | 6.5.0 | The plugin '/a/libqxcb.so' uses incompatible Qt library. (6.5.0) [release]
qt-two-copies | two copies | QObject::moveToThread: Current thread (0x55d0) is not the object's thread (0x55d1).
cuda-fork | forked | RuntimeError: Cannot re-initialize CUDA in forked subprocess. To use CUDA with multiprocessing
cuda-fork | forked | CudaDriverError: CUDA initialized before forking
cuda-fork | most often | RuntimeError: CUDA error: initialization error
invalid-free | plain bug | free(): invalid pointer
damaged-heap | plain bug | double free or corruption (out)
damaged-heap | plain bug | malloc(): corrupted top size
damaged-heap | plain bug | free(): invalid next size (fast)
invalid-free | tcmalloc | src/tcmalloc.cc:332] Attempt to free invalid pointer 0x7f
jemalloc-page-size | pages | <jemalloc>: Unsupported system page size
glibc-too-old | 2.29, which _a.so | ImportError: /lib64/libm.so.6: version `GLIBC_2.29' not found (required by /home/ann/my env/_a.so)
libstdcxx-too-old | GLIBCXX_3.4.29, which _a.so | ImportError: /usr/lib/libstdc++.so.6: version `GLIBCXX_3.4.29' not found (required by {LIB}/_a.so)
libstdcxx-too-old | CXXABI_1.3.15 | CXXABI_1.3.15 not found
symbol-version | libgomp.so.1 that was loaded lacks version GOMP_5.0 | /opt/libgomp.so.1: version `GOMP_5.0' not found (required by {LIB}/_a.so)
symbol-version | libcublasLt.so.11 | /a/libcublas.so.11: symbol cublasLtGetStatusString version libcublasLt.so.11 not defined in file libcublasLt.so.11 with link time reference
other-python | _PyGen_Send | ImportError: {LIB}/_a.so: undefined symbol: _PyGen_Send
undefined-symbol | iJIT_NotifyEvent, which libtorch_cpu.so | ImportError: {LIB}/torch/lib/libtorch_cpu.so: undefined symbol: iJIT_NotifyEvent
undefined-symbol | c10::Error | ImportError: {LIB}/_C.so: undefined symbol: _ZN3c105ErrorC2ENS_14SourceLocationESs
library-not-found | libGL.so.1 | ImportError: libGL.so.1: cannot open shared object file: No such file or directory
library-not-found | of the library in | ImportError: cannot open shared object file
static-tls | libgomp-d22c30c5.so.1.0.0. | ImportError: {LIB}/../scikit_learn.libs/libgomp-d22c30c5.so.1.0.0: cannot allocate memory in static TLS block
static-tls | old glibc | ImportError: dlopen: cannot load any more object with static TLS
wrong-binary | _a.so | ImportError: {LIB}/_a.so: invalid ELF header
executable-stack | libct2.so.4 | ImportError: libct2.so.4: cannot enable executable stack as shared object requires: Invalid argument
cannot-map | libz.so.1 | libz.so.1: failed to map segment from shared object
preload-ignored | libjemalloc.so | ERROR: ld.so: object '/usr/lib/libjemalloc.so' from LD_PRELOAD cannot be preloaded (cannot open shared object file): ignored.
no-version-information | libtinfo.so.6 than bash | bash: /opt/conda/lib/libtinfo.so.6: no version information available (required by bash)
library-not-found | musl | ImportError: Error loading shared library libstdc++.so.6: No such file or directory (needed by {LIB}/_a.so)
undefined-symbol | __sprintf_chk, which _a.so | ImportError: Error relocating {LIB}/_a.so: __sprintf_chk: symbol not found
static-tls | libGL.so.1 | Error relocating /usr/lib/libGL.so.1: alphasort: initial-exec TLS resolves to dynamic definition in /usr/lib/libGL.so.1
wrong-architecture | x86_64, and this Python runs as arm64e | ImportError: dlopen({LIB}/_a.so, 0x0002): tried: '{LIB}/_a.so' (mach-o file, but is an incompatible architecture (have 'x86_64', need 'arm64e' or 'arm64'))
library-not-loaded | libomp.dylib, which lib_lightgbm.dylib | Library not loaded: @rpath/libomp.dylib Referenced from: <D44045CD-B874-3A27> /Users/Ann Lee/lib/lib_lightgbm.dylib Reason: tried: '/opt/libomp.dylib' (no such file)
undefined-symbol | ffi_prep_closure, which _a.so | Symbol not found: _ffi_prep_closure Referenced from: {LIB}/_a.so Expected in: /usr/lib/libffi.dylib
undefined-symbol | defines PQbackendPID | ImportError: dlopen({LIB}/_a.so, 0x0002): symbol not found in flat namespace '_PQbackendPID'
objc-duplicate-class | QMacAutoReleasePoolTracker | objc[12]: Class QMacAutoReleasePoolTracker is implemented in both /a/QtCore (0x1) and /b/QtCore (0x2).
objc-fork | macOS | objc[12]: +[__NSCFConstantString initialize] may have been in progress in another thread when fork() was called.
dll-not-found | that _sqlite3 needs | ImportError: DLL load failed while importing _sqlite3: The specified module could not be found.
dll-not-found | that an extension needs | ImportError: DLL load failed: The specified module could not be found.
dll-not-found | torch_cpu.dll | OSError: [WinError 126] 找不到指定的模块。 {TORCH}
dll-not-found | nvcuda.dll | FileNotFoundError: Could not find module 'C:\Program Files\nvcuda.dll' (or one of its dependencies).
dll-procedure | QtCore | ImportError: DLL load failed while importing QtCore: The specified procedure could not be found.
dll-procedure | torch_cpu.dll | OSError: [WinError 127] Die angegebene Prozedur wurde nicht gefunden. {TORCH}
wrong-binary | cv2 | ImportError: DLL load failed while importing cv2: %1 ist keine zulässige Win32-Anwendung.
wrong-binary | processor | OSError: [WinError 193] %1 is not a valid Win32 application
dll-initialization | _ort | ImportError: DLL load failed while importing _ort: A dynamic link library (DLL) initialization routine failed.
dll-initialization | torch_cpu.dll | OSError: [WinError 1114] Une routine d’initialisation a échoué. {TORCH}
paging-file | worker | ImportError: DLL load failed while importing _a: The paging file is too small for this operation to complete.
paging-file | worker | OSError: [WinError 1455] El archivo de paginación es demasiado pequeño. {TORCH}
other-python | python38.dll | ImportError: Module use of python38.dll conflicts with this version of Python.
dll-load-failed | _ufuncs | ImportError: DLL load failed while importing _ufuncs: Не найден указанный модуль.
"""  # noqa: E501
SAMPLES = [row.split(" | ") for row in TABLE.strip().splitlines()]
TEXTS = [text for _, _, text in SAMPLES]


def wrapped(text, width, prefix=""):
    lines = textwrap.wrap(text, width, break_long_words=False)
    return "\n".join(prefix + line for line in lines)


def cut(text, width):
    lines = ["Traceback (most recent call last):"]
    lines += [text[start : start + width] for start in range(0, len(text), width)]
    return "\n".join(lines)


PASTED = {
    "narrow": lambda text: wrapped(text, 30),
    "mail": lambda text: wrapped(text, 72, "> > ").replace("\n", "\r\n"),
    "log": lambda text: wrapped(text, 50, "2026-01-02 03:04:05,678 [worker-1] ERROR - "),
    "actions": lambda text: wrapped(text, 60, "2026-01-02T03:04:05.6789Z "),
    "compose": lambda text: wrapped(text, 45, "web-1  | "),
    "ray": lambda text: wrapped(text, 55, "\x1b[36m(Worker pid=12, ip=10.0.0.1)\x1b[0m "),
    "pytest": lambda text: wrapped(text, 40, "E   "),
    "terminal": lambda text: cut(text, 80),
    "colours": lambda text: text.replace(": ", "\x1b[0m: \x1b[1;35m"),
    "curly": lambda text: text.replace("`", "‘").replace("'", "’").replace('"', "”"),
    "hard spaces": lambda text: text.replace(" ", "\u00a0"),
    "json": lambda text: json.dumps({"log": "\x1b[31m" + wrapped(text, 35)}),
    "repr": lambda text: repr(wrapped(text, 35)),
    "html": html.escape,
}


def test_each_sample_is_one_message_with_its_names():
    for name, part, text in SAMPLES:
        found = matches(text)
        assert [match.name for match in found] == [name], text
        assert part in found[0].meaning, text


def test_each_wording_has_a_sample():
    texts = [text.replace('"', "'").replace("`", "'") for text in TEXTS]
    for message in MESSAGES:
        assert any(map(message.regex.search, texts)), message.pattern


def test_each_message_has_a_page_a_row_in_the_manual_and_a_safe_cure():
    manual = (ROOT / "docs" / "explain.md").read_text()
    for message in MESSAGES:
        assert (ROOT / "docs" / "mechanisms" / f"{message.mechanism}.md").exists()
        assert message.mechanism in manual
        assert message.cures and "KMP_DUPLICATE_LIB_OK" not in str(message.cures)


@pytest.mark.parametrize("way", PASTED)
def test_pasted_text_means_what_clean_text_does(way):
    for text in TEXTS:
        pasted = PASTED[way](text)
        assert matches(pasted) == matches(text), pasted


def test_the_first_error_of_a_chain_leads_and_a_warning_follows():
    text = (
        "bash: /opt/libtinfo.so.6: no version information available (required by bash)\n"
        "ImportError: libopenblas.so.0: cannot open shared object file: No such file or directory\n"
        "\nDuring handling of the above exception, another exception occurred:\n\n"
        "ImportError: numpy.core.multiarray failed to import\n"
    )
    names = [match.name for match in matches(text * 3)]
    assert names == ["library-not-found", "numpy-abi", "no-version-information"]


def test_the_longest_line_is_not_taken_for_a_wrapped_one():
    (match,) = matches(f"ImportError: {LIB}/_a.so: undefined symbol: deflate\nDuring handling")
    assert "of deflate," in match.meaning


@pytest.mark.parametrize(
    "text",
    [
        "",
        "ModuleNotFoundError: No module named 'numpy'",
        "RuntimeError: dictionary changed size during iteration",
        "OMP: Error #150: something else",
        "OSError: [WinError 1260] blocked",
        "libz.so.1: cannot open shared object file: Permission denied",
    ],
)
def test_other_errors_match_nothing(text):
    assert matches(text) == []


def test_only_names_are_repeated():
    text = "TOKEN=hunter2 /home/hunter2/\x1b]0;x\x07lib\u202e/liba.so: undefined symbol: f\x1b[2J"
    (match,) = matches(text)
    assert "hunter2" not in str(match) and match.meaning.isprintable()
    assert len(matches("a.so: undefined symbol: " + "x" * 9000)[0].meaning) < 400


@pytest.mark.parametrize("filler", ["a/", "> ", "[", "x: undefined symbol ", "a b\\n"])
def test_a_long_text_is_read_quickly(filler):
    started = time.process_time()
    text = filler * (1_000_000 // len(filler)) + "\nfree(): invalid pointer"
    assert matches(text)[0].name == "invalid-free"
    assert time.process_time() - started < 3
