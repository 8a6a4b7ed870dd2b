"""The wrong library, version or variable, with the real packages that people report."""

import glob
import os
import shlex
import subprocess

import pytest
from fixtures import field
from fixtures.scans import scan, verified
from support import environment, missing


def told(finding):
    return " ".join([finding["title"], *finding["evidence"], *finding["advice"]])


def system_file(pattern):
    return next(iter(glob.glob(pattern)), None) or missing(pattern)


def only_error(result, id, most_runs=None):
    assert result.errors == [id], result.err
    assert len(result.runs) <= (most_runs or 100)
    finding = result.finding(id)
    return finding, verified(finding)[0]


def test_pandas_was_built_for_numpy_1(programs):
    result = programs.run("--verify", programs.write("import pandas"), python="tables")
    finding, cure = only_error(result, "package-version:numpy")
    assert "pandas 2.0.3 was built for NumPy 1" in finding["title"]
    assert cure["pins"] == ["numpy==1.26.4"]


def test_a_server_has_no_libgl_for_the_desktop_wheel(programs):
    folder = os.path.dirname(os.path.realpath(system_file("/usr/lib/*/libGL.so.1")))
    if subprocess.run(["unshare", "--mount", "true"]).returncode:
        missing("the right to make mounts")
    layer = programs.folder / "layer"
    layer.mkdir()
    hiding = [
        f"mount -t tmpfs none {shlex.quote(str(layer))}",
        f"cd {shlex.quote(str(layer))} && mkdir upper work && mknod upper/libGL.so.1 c 0 0",
        f"mount -t overlay none -o lowerdir={folder},upperdir=upper,workdir=work {folder}",
        'cd .. && exec "$@"',
    ]
    prefix = ["unshare", "--mount", "sh", "-ec", "\n".join(hiding), "sh"]
    result = programs.run("--verify", programs.write("import cv2"), python="desktop", prefix=prefix)
    finding, cure = only_error(result, "shared-library:libGL", most_runs=8)
    assert "(opencv-python 4.10.0.84) needs libGL.so.1" in told(finding)
    assert "apt install libgl1" in told(finding)
    assert cure["command"].endswith("pip install opencv-python-headless==4.10.0.84")


@pytest.mark.mechanism
def test_an_old_sqlite_on_the_path_shadows_the_systems(programs):
    path = f"/usr/local/lib:{environment('old-sqlite')}/lib"
    script, variables = programs.write("import sqlite3"), {"LD_LIBRARY_PATH": path}
    result = programs.run("--verify", script, python="python3.11", env=variables)
    finding, cure = only_error(result, "shared-library:libsqlite3", most_runs=8)
    assert "conda's sqlite 3.32.3" in told(finding) and "sqlite3_deserialize" in finding["title"]
    assert cure["env"] == {"LD_LIBRARY_PATH": "/usr/local/lib"}


@pytest.mark.parametrize("command", ["run", "scan"])
def test_torch_loads_the_systems_libstdcxx_before_condas_scipy(programs, command):
    if command == "run":
        script = programs.write("import torch\nimport scipy.optimize")
        result = programs.run("--verify", script, python="mixed")
    else:
        result = scan("torch", "scipy", python=environment("mixed"))
    finding, cure = only_error(result, "shared-library:torch", 8 if command == "run" else 1000)
    assert finding["victims"] == ["scipy"] and "CXXABI_1.3.15" in finding["title"]
    assert cure["env"] == {"LD_PRELOAD": "<env>/lib/libstdc++.so.6"}


def test_jemalloc_comes_too_late_for_static_tls(programs):
    variables = {"DRMAA_LIBRARY_PATH": system_file("/usr/lib/gridengine-drmaa/lib/libdrmaa.so*")}
    result = programs.run("--verify", programs.write("import drmaa"), python="jobs", env=variables)
    finding, cure = only_error(result, "shared-library:libjemalloc", most_runs=8)
    assert "libdrmaa" in told(finding) and "optional_static_tls" in cure["env"]["GLIBC_TUNABLES"]


def test_the_libxml2_of_uwsgi_answers_for_xmlsec(programs):
    application = "from lxml import etree\nimport xmlsec\napplication = print"
    server = ["uwsgi", "--need-app", "--socket", "socket", "--home", environment("signatures")]
    server += ["--wsgi-file", programs.write(application)]
    result = programs.run("--verify", "--duration", "2", *server, python="signatures")
    finding, cure = only_error(result, "shared-library:uwsgi")
    assert "uwsgi's libxml2" in finding["title"] and "RTLD_DEEPBIND" in cure["code"]


@pytest.mark.mechanism
def test_a_preloaded_jemalloc_can_stay_beside_tbb(programs):
    source = """
        import openvino
        from openvino.runtime import opset13
        row = opset13.parameter([1, 4], float)
        openvino.Core().compile_model(openvino.Model([opset13.abs(row)], [row]), "CPU")
    """
    variables = {"LD_PRELOAD": system_file("/usr/lib/*/libjemalloc.so.2")}
    result = programs.run("--verify", programs.write(source), python="openvino2024", env=variables)
    finding, cure = only_error(result, "allocator:libjemalloc")
    assert cure["env"] == {"TBB_ENABLE_SANITIZERS": "1"}
    assert verified(finding)[1]["env"] == {"LD_PRELOAD": None}


def test_an_import_in_the_parent_sets_mkls_layer_for_the_child(programs):
    programs.write("import torch\nimport mkl", "job.py")
    launcher = (
        "import subprocess, sys\nimport mkl\nsubprocess.check_call([sys.executable, 'job.py'])"
    )
    folders = [
        next(environment(name).glob("lib/*/site-packages")) for name in ("mkl-service", "ml")
    ]
    variables = {"PYTHONPATH": ":".join(map(str, folders))}
    result = programs.run("--verify", programs.write(launcher), python="mkl-service", env=variables)
    finding, cure = only_error(result, "environment:mkl")
    assert (finding["location"]["file"], finding["location"]["line"]) == ("program.py", 2)
    assert "MKL_THREADING_LAYER" in cure["code"] and cure["after_line"] == finding["location"]


def test_intels_openmp_stands_in_for_llvms(programs):
    script = programs.write(field.TWO_OPENMPS)
    result = programs.run("--verify", "--no-redact", script)
    _, cure = only_error(result, "duplicate-runtime:libiomp+libomp")
    folder = cure["env"]["LD_LIBRARY_PATH"]
    command = cure["command"].replace(folder, str(programs.folder / "links"))
    python = environment("demo") / "bin" / "python"
    subprocess.run(
        f"{command} && LD_LIBRARY_PATH=links {python} {script}",
        shell=True,
        check=True,
        cwd=programs.folder,
    )


@pytest.mark.parametrize(
    ("python", "modules"),
    [("highs", ["highspy", "ortools.linear_solver.pywraplp"]), ("pybind", ["scipy", "highspy"])],
)
def test_a_scan_finds_a_highspy_that_lives_with_the_other(python, modules):
    result = scan(*modules, python=environment(python))
    (finding,) = [one for one in result.report["findings"] if one["mechanism"] == "import-order"]
    assert verified(finding)[0]["pins"]


def test_two_opencv_wheels_are_brought_to_one_version(programs):
    result = programs.run("--verify", programs.write(field.ONE_OPENCV), python="clash")
    _, cure = only_error(result, "file-clash:cv2")
    assert cure["pins"] == ["opencv-python==4.13.0.92"]


def test_the_loaders_error_is_read_from_pytests_output(programs):
    programs.write("import sqlite3\ndef test_nothing(): pass", "test_database.py")
    variables = {"LD_LIBRARY_PATH": environment("old-sqlite") / "lib"}
    result = programs.run("--verify", "pytest", python="apps", env=variables)
    _, cure = only_error(result, "shared-library:libsqlite3", most_runs=8)
    assert cure["env"] == {"LD_LIBRARY_PATH": None}


def test_so_is_the_error_of_a_package_that_was_built_for_numpy_1(programs):
    programs.write("import pandas\ndef test_series(): pandas.Series([1])", "test_table.py")
    (packages,) = environment("tables").glob("lib/*/site-packages")
    result = programs.run("--verify", "pytest", python="apps", env={"PYTHONPATH": packages})
    finding = result.finding("package-version:numpy")
    assert "pandas 2.0.3 was built for NumPy 1" in finding["title"] and verified(finding)
