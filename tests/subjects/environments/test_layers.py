"""Other versions and wheels are tried in a layer over the user's environment, which stays whole."""

import shutil
import subprocess
import sys

import pytest
from fixtures.build import compile_library
from fixtures.scans import verified
from fixtures.wheels import Index
from support import doctor

from interferencedoctor.subjects.environments.uv import find_uv

BROKEN = """
import numpy
if numpy.VERSION >= 2:
    raise ValueError("numpy.dtype size changed, may indicate binary incompatibility")
"""


class Project:
    def __init__(self, folder):
        self.folder, self.venv, self.index = folder, folder / "venv", Index(folder / "index")
        compile_library("codec.c", folder / "native.so", "-DSYMBOL=f")
        marks = b"_ARRAY_API\0numpy.core._multiarray_umath\0"
        self.native = {"table_native.so": (folder / "native.so").read_bytes() + marks}
        self.index.release("numpy", "1.25", "1.26", "2.0")
        self.index.release("table", "1.0", code=BROKEN, requires=["numpy"], files=self.native)
        (folder / "program.py").write_text("import table")

    def install(self, *pins):
        uv = [find_uv(), "--quiet", "--no-config", "--no-cache"]
        subprocess.run(
            [*uv, "venv", "--allow-existing", "-p", sys.executable, self.venv], check=True
        )
        options = ["--python", self.venv, "--no-index", "--find-links", self.index.folder]
        subprocess.run([*uv, "pip", "install", *options, *pins], check=True)

    def files(self):
        return {path: path.read_bytes() for path in self.venv.glob("lib/**/*") if path.is_file()}

    def run(self, *options, command="run"):
        words = [command, "--python", self.venv, "--format", "json", *options]
        return doctor(*words, env=self.index.env, cwd=self.folder)

    def verify(self, *options):
        before = self.files()
        result = self.run("--verify", *options, "program.py")
        assert self.files() == before
        return result


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_the_nearest_version_that_works_is_a_verified_pin(project):
    project.install("table", "numpy==2.0")
    result = project.verify("--fixes", "pins.txt")
    finding = result.finding("package-version:numpy")
    assert finding["title"] == "table 1.0 was built for NumPy 1, and numpy 2.0 is installed"
    assert verified(finding)[0]["pins"] == ["numpy==1.26"]
    assert (project.folder / "pins.txt").read_text().endswith("\nnumpy==1.26\n")
    assert result.err.index("at most 1000 MB") < result.err.index("trying numpy==1.26")


@pytest.mark.slow
def test_no_pin_breaks_another_packages_requirement_or_brings_a_new_package(project):
    project.index.release("plots", "1.0", requires=["numpy>=2"])
    project.index.release("stranger", "1.0")
    project.index.release("table", "1.1", requires=["stranger"])
    project.index.release("table", "1.2")
    project.install("table==1.0", "plots")
    result = project.verify()
    assert verified(result.finding("package-version:numpy"))[0]["pins"] == ["table==1.2"]
    assert "numpy==" not in result.err and "it needs stranger" in result.out


@pytest.mark.slow
def test_without_an_index_the_same_advice_is_untested(project):
    project.install("table", "numpy==2.0")
    plain = project.run("program.py").finding("package-version:numpy")["fixes"]
    shutil.rmtree(project.index.folder)
    result = project.verify()
    fixes = result.finding("package-version:numpy")["fixes"]
    assert fixes == plain and "Downloading" not in project.run("program.py").err
    assert (fixes[0]["command"], fixes[0]["status"]) == ("pip install 'numpy<2'", "untested")


@pytest.mark.slow
def test_a_package_of_the_users_own_is_never_taken_from_an_index(project):
    project.install("numpy==2.0", project.index.folder / "table-1.0-py3-none-any.whl")
    for wheel in project.index.folder.glob("numpy-1*"):
        wheel.unlink()
    project.index.release("table", "9.0")
    result = project.verify()
    assert verified(result.finding("package-version:numpy")) == [] and "table==" not in result.err


@pytest.mark.slow
def test_the_downloads_stop_at_their_limit(project):
    project.install("table", "numpy==2.0")
    start = "import sys; from interferencedoctor.subjects.environments import downloads as d; "
    start += "d.MOST_MB = 0; from interferencedoctor.cli import main; sys.exit(main(sys.argv[2:]))"
    options = "--python", project.venv, "--format", "json", "--verify", "program.py"
    result = doctor(
        "run",
        *options,
        prefix=[sys.executable, "-c", start],
        env=project.index.env,
        cwd=project.folder,
    )
    assert verified(result.finding("package-version:numpy")) == []
    assert "limit of 0 MB" in result.out


@pytest.mark.slow
def test_a_removed_wheel_is_gone_from_the_layer(project):
    for name, has_gpu in (("engine_gpu", True), ("engine_cpu", False)):
        files = {"engine/__init__.py": f"GPU = {has_gpu}", f"engine/{name}.py": ""}
        project.index.release(name, "1.0", files=files)
        project.install(name)
    source = """import engine, importlib.util, importlib.metadata as m
assert engine.GPU and not importlib.util.find_spec("engine.engine_cpu")
assert [one.name for one in m.distributions() if "engine" in one.name] == ["engine_gpu"]"""
    (project.folder / "program.py").write_text(source)
    finding = project.verify().finding("file-clash:engine")
    removal, _, installation = verified(finding)[0]["command"].partition(" && ")
    assert (finding["severity"], installation) == ("error", "pip install engine-gpu==1.0")
    assert removal == "pip uninstall -y engine-cpu engine-gpu"


@pytest.mark.slow
def test_a_scan_reads_the_abi_of_what_it_does_not_load_and_cures_what_fails(project):
    project.index.release("plots", "1.0")
    project.install("table", "numpy==2.0", "plots")
    unloaded = project.run("--quick", "plots", command="scan").finding("package-version:numpy")
    assert (unloaded["severity"], unloaded["victims"]) == ("warning", ["table_native"])
    loaded = project.run("table", command="scan").finding("package-version:numpy")
    assert (loaded["severity"], verified(loaded)[0]["pins"]) == ("error", ["numpy==1.26"])
