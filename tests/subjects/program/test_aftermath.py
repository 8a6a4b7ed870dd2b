"""Failures whose cause is not what is seen last, or is not seen at all."""

from types import SimpleNamespace

from interferencedoctor.inventory.packages import Packages
from interferencedoctor.model.host import Runtime
from interferencedoctor.model.watch import Watch
from interferencedoctor.subjects.program import surroundings


def test_a_crash_at_exit_after_a_failed_load_is_put_down_to_the_load(programs):
    lines = "import atexit, ctypes", "atexit.register(ctypes.string_at, 0)"
    result = programs.run(programs.write("\n".join([*lines, "ctypes.CDLL('libabsent.so.1')"])))
    assert result.report["watch"]["exit_code"] == -11
    assert result.errors == ["shared-library:libabsent"]


def test_a_copy_of_openmp_that_aborts_unseen_is_found_beside_what_was_loaded(tmp_path, monkeypatch):
    for name in ("loaded", "unused"):
        (tmp_path / f"{name}-1.dist-info").mkdir()
        (tmp_path / f"{name}-1.dist-info/RECORD").write_text(f"{name}/libiomp5md.dll,,")
        (tmp_path / name).mkdir()
        (tmp_path / name / "libiomp5md.dll").touch()
    monkeypatch.setattr(surroundings, "paths_in", lambda run: [str(tmp_path / "loaded/blas.dll")])
    run = SimpleNamespace(packages=Packages([str(tmp_path)], ""))
    known = [Runtime(path="/first/libiomp5md.dll", kind="kmp")]
    said = "OMP: Error #15: Initializing libiomp5md.dll, but found libiomp5md.dll already"

    (twin,) = surroundings._unseen_twins(run, Watch(said=said), known)
    assert twin.package == "loaded"
    assert surroundings._unseen_twins(run, Watch(said="Aborted"), known) == []
