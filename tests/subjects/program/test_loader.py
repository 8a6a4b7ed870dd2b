"""What the loader refuses is explained from its own answers, and cured in a few runs."""

import pytest
from fixtures.build import compile_library, record_package
from fixtures.loading import NAME, Reader
from fixtures.scans import verified
from support import doctor

slow = pytest.mark.slow


def told(finding):
    return " ".join([finding["title"], *finding["evidence"], *finding["advice"]])


def cured(result, id):
    """Return the finding and its cure, which must have taken at most 8 runs."""
    finding = result.finding(id)
    assert result.errors == [id] and len(result.runs) <= 8
    return finding, verified(finding)[0]


def test_a_plain_run_says_which_file_needed_what_and_why_it_got_another(programs):
    reader = Reader(programs)
    old = reader.copy("old tools/lib", 1)
    source = "open('runs', 'a').write('x')\nimport reader"
    result = reader.run("--no-redact", source=source, env={"LD_LIBRARY_PATH": old.parent})
    finding = result.finding("shared-library:libformat")
    assert (result.code, finding["victims"], finding["location"]["line"]) == (1, ["reader"], 2)
    assert "libreader.so (reader 1.0) needs the symbol added_in_2 of libformat" in told(finding)
    assert f"took {old} (no known package), because LD_LIBRARY_PATH has" in told(finding)
    assert f"would do: {reader.own} (reader 1.0)" in told(finding)
    assert (finding["fixes"][0]["status"], (programs.folder / "runs").read_text()) == (
        "untested",
        "x",
    )


def test_only_the_harmful_folder_is_dropped_and_a_saved_report_stands(programs, tmp_path_factory):
    reader, elsewhere = Reader(programs), tmp_path_factory.mktemp("private")
    old = reader.copy(elsewhere / "old" / "lib", 1)
    others = [f"{elsewhere}/first/lib", f"{elsewhere}/last/lib"]
    path = ":".join([others[0], str(old.parent), others[1]])
    result = reader.run("--verify", "--fixes", "fixes.sh", env={"LD_LIBRARY_PATH": path})
    cured(result, "shared-library:libformat")
    line = f"export LD_LIBRARY_PATH={':'.join(others)}\n"
    assert line in (programs.folder / "fixes.sh").read_text() and line in result.err
    assert str(elsewhere) not in result.out
    again = doctor("report", programs.write(result.out, "saved.json"))
    assert (again.code, "judged again" in again.err) == (1, False)


@slow
def test_a_folder_that_a_wrapper_script_exports_is_dropped_too(programs):
    reader = Reader(programs)
    old = reader.copy("old", 1)
    export = f"export LD_LIBRARY_PATH={old.parent}:/usr/lib/its:$LD_LIBRARY_PATH"
    start = programs.write(f"{export}\npython program.py", "start.sh")
    result = reader.run("--verify", command=[start], env={"LD_LIBRARY_PATH": "/usr/lib/ours"})
    _, cure = cured(result, "shared-library:libformat")
    assert cure["env"] == {"LD_LIBRARY_PATH": "/usr/lib/its:/usr/lib/ours"}
    assert result.report["program"]["sets"] == ["LD_LIBRARY_PATH"]


@slow
def test_of_two_preloads_the_innocent_one_stays(programs):
    reader = Reader(programs)
    old, innocent = reader.copy("old", 1), programs.folder / "libinnocent.so"
    compile_library("codec.c", innocent, "-DSYMBOL=innocent")
    result = reader.run("--verify", "--no-redact", env={"LD_PRELOAD": f"{old} {innocent}"})
    finding, cure = cured(result, "shared-library:libformat")
    assert cure["env"] == {"LD_PRELOAD": str(innocent)} and "LD_PRELOAD names it" in told(finding)


@slow
def test_the_library_that_loaded_the_wrong_copy_first_is_the_culprit(programs):
    reader = Reader(programs)
    old = reader.copy("old", 1)
    programs.write(f"import ctypes\nctypes.CDLL({str(old)!r})", "site-packages/early.py")
    result = reader.run("--verify", "--no-redact", source="import early\nimport reader")
    finding, cure = cured(result, "shared-library:early")
    assert cure["env"] == {"LD_PRELOAD": str(reader.own)}
    assert "because early had loaded it already" in told(finding)


def test_a_missing_library_blames_nobody_and_tries_no_thread_settings(programs):
    reader = Reader(programs)
    reader.own.unlink()
    result = reader.run("--verify")
    finding = result.finding("shared-library:libformat")
    assert (finding["culprit"], finding["fixes"]) == (None, [])
    assert f"libreader.so (reader 1.0) needs {NAME}" in told(finding)
    assert len(result.runs) <= 8 and "NUM_THREADS" not in result.out


@slow
def test_a_missing_library_that_another_package_has_is_put_on_the_path(programs):
    reader = Reader(programs)
    reader.own.unlink()
    other = reader.copy("site-packages/vendor/lib", 2)
    record_package(reader.site, "vendor", {f"vendor/lib/{NAME}": b""})
    result = reader.run("--verify", "--no-redact", env={"LD_LIBRARY_PATH": "/nowhere"})
    _, cure = cured(result, "shared-library:libformat")
    assert cure["env"] == {"LD_LIBRARY_PATH": f"/nowhere:{other.parent}"}


@slow
def test_a_truncated_copy_is_named(programs):
    reader = Reader(programs)
    broken = programs.write("not yet downloaded", f"broken/{NAME}")
    result = reader.run("--verify", env={"LD_LIBRARY_PATH": broken.parent})
    finding, _ = cured(result, "shared-library:libformat")
    assert "is no whole shared object" in finding["title"]


@slow
def test_a_larger_tls_reserve_joins_the_users_other_tunables(programs):
    reader = Reader(programs, "-DTLS")
    result = reader.run("--verify", env={"GLIBC_TUNABLES": "glibc.malloc.check=0"})
    finding, cure = cured(result, "shared-library:libformat")
    assert cure["env"]["GLIBC_TUNABLES"].startswith("glibc.malloc.check=0:glibc.rtld.optional_")
    assert "8,000 bytes" in told(finding)


@slow
def test_a_symbol_that_is_missed_only_at_its_first_call_is_explained(programs):
    reader = Reader(programs)
    old = reader.copy("old", 1)
    source = f"""
        import ctypes
        libc = ctypes.CDLL(None)
        libc.dlopen.restype = ctypes.c_void_p
        lazily = libc.dlopen(b"{reader.own.with_name("libreader.so")}", 1)
        ctypes.CDLL("", handle=lazily).use_addition()
    """
    result = reader.run("--verify", source=source, env={"LD_LIBRARY_PATH": old.parent})
    finding, _ = cured(result, "shared-library:libformat")
    assert "symbol lookup error" in told(finding)


@slow
def test_with_no_loader_error_the_cured_runs_files_name_the_cause(programs):
    reader = Reader(programs, "-DTOLERANT")
    old = reader.copy("old", 1)
    result = reader.run("--verify", "--no-redact", env={"LD_LIBRARY_PATH": f"/a:{old.parent}:/b"})
    finding = result.finding("shared-library:libformat")
    assert verified(finding)[0]["env"] == {"LD_LIBRARY_PATH": "/a:/b"}
    assert f"loads {old} (no known package), and the cured run {reader.own}" in told(finding)


@slow
def test_a_plug_in_that_failed_to_load_unheard_is_a_lead(programs):
    reader = Reader(programs)
    reader.own.unlink()
    source = "import contextlib\nwith contextlib.suppress(ImportError):\n    import reader\n1 / 0"
    result = reader.run("--verify", source=source)
    assert result.errors == []
    assert f"could not be loaded, since {NAME} is missing" in told(result.report["findings"][0])


@pytest.mark.parametrize(
    "source",
    [
        "import ctypes\nctypes.CDLL('libm.so.6').cosinus",
        "import ctypes\ntry:\n    ctypes.CDLL('libnone.so.1')\nexcept OSError:\n    1 / 0",
        "import sys\nprint('x: libgpu.so: cannot open shared object file: No such file')\nexit(1)",
        "import os\nos.write(2, b'Warning: libgpu.so: cannot open shared object file: '\n"
        "b'No such file\\n')\nos.abort()",
    ],
    ids=["a slip of the pen", "a bug in the handler", "a warning", "a warning before an abort"],
)
def test_the_loaders_words_alone_accuse_nobody(programs, source):
    result = programs.run(programs.write(source), python="python3.11")
    assert (result.code, result.errors) == (3, [])
