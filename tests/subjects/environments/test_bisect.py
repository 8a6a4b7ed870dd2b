"""`bisect`, with real environments that uv builds from a folder of tiny wheels."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from fixtures.bisections import gaps, pins, told
from support import doctor, environment

UV = Path(sys.executable).with_name("uv")
NAMES = [f"part{number:02}" for number in range(32)]


def everything(index, names):
    for name in names:
        index.release(name, 1, 2)
    return dict.fromkeys(names, 1), dict.fromkeys(names, 2)


def mixes(result):
    """Return the environments that the search tried, each as the versions that it changed."""
    found = []
    for trial in result.report["trials"]:
        changes = trial.get("interventions", []) if trial["purpose"] == "packages" else []
        versions = {change["package"]: change["version"] for change in changes}
        found += [versions] if versions not in found else []
    return found


@pytest.mark.slow
@pytest.mark.parametrize(("guilty", "trials"), [("part00", 8), ("part18", 9), ("part31", 8)])
def test_one_of_32_takes_five_halvings(bisect, index, programs, guilty, trials):
    source = f"import {guilty}\nassert {guilty}.VERSION == 1"
    result = bisect(*everything(index, NAMES), source, "--fixes", "pins.txt")
    assert (pins(result), result.report["findings"][0]["culprit"]) == ([f"{guilty}==1"], guilty)
    assert len(mixes(result)) == trials
    assert (programs.folder / "pins.txt").read_text().splitlines()[-1] == f"{guilty}==1"
    assert result.report["findings"][0]["location"]["line"] == 2


@pytest.mark.slow
def test_two_that_break_it_only_together(bisect, index):
    result = bisect(
        *everything(index, NAMES[:6]),
        "import part01, part04\nassert part01.VERSION + part04.VERSION < 4",
    )
    assert sorted(result.report["bisection"]["guilty"]) == ["part01", "part04"]
    assert pins(result) in (["part01==1"], ["part04==1"])


@pytest.mark.slow
def test_two_that_each_break_it_are_both_pinned(bisect, index):
    result = bisect(
        *everything(index, NAMES[:6]),
        "import part01, part04\nassert part01.VERSION + part04.VERSION < 3",
    )
    assert sorted(pins(result)) == ["part01==1", "part04==1"]


@pytest.mark.slow
def test_a_cache_that_one_mix_builds_does_not_help_the_next(bisect, index):
    source = """
        import os, part02
        if not os.path.exists("built"):
            assert part02.VERSION == 1
            os.mkdir("built")
    """
    assert pins(bisect(*everything(index, NAMES[:4]), source)) == ["part02==1"]


@pytest.mark.slow
def test_packages_that_must_move_together_do(bisect, index):
    good, bad = everything(index, ["core", "other", "zoo"])
    for version in (1, 2):
        index.release(
            "front",
            version,
            requires=[f"core=={version}", *["extra"] * (version - 1)],
            code="import core",
        )
    index.release("extra", 1)
    source = """
        import front
        if front.VERSION != front.core.VERSION: raise SystemExit(9)
        assert front.VERSION == 1
    """
    result = bisect(good | {"front": 1}, bad | {"front": 2}, source)
    assert pins(result) == ["front==1", "core==1"]
    assert all(("front" in mix) == ("core" in mix) for mix in mixes(result))
    assert "extra absent -> 1" in told(result)


@pytest.mark.slow
def test_a_mix_that_fails_in_another_way_is_skipped(bisect, index):
    source = """
        import part03, part04, part06
        if part03.VERSION > part04.VERSION:
            raise ImportError("these two must match, and their metadata does not say so")
        assert part06.VERSION == 1
    """
    result = bisect(*everything(index, NAMES[:8]), source)
    assert pins(result) == ["part06==1"]
    assert "skipped" in told(result)


@pytest.mark.slow
def test_the_first_bad_release_is_found_past_one_that_cannot_be_installed(bisect, index):
    index.release("tool", *range(1, 12))
    index.release("tool", 6, requires=["no-such-package"])
    result = bisect({"tool": 1}, {"tool": 11}, "import tool\nassert tool.VERSION < 9", "--releases")
    assert pins(result) == ["tool==8"]
    assert "The first bad release is 9;" in told(result)
    trials = result.report["trials"]
    refused = [trial for trial in trials if trial.get("failure", {}).get("phase") == "code"]
    assert [trial["interventions"][0]["version"] for trial in refused] == ["6"]


@pytest.mark.slow
@pytest.mark.timed
def test_a_slowdown(bisect, index):
    result = bisect(
        *everything(index, NAMES[:4]), "import part02, time\ntime.sleep(0.1 * part02.VERSION**2)"
    )
    assert pins(result) == ["part02==1"]
    assert result.report["findings"][0]["slowdown"]["low"] > 1.2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "objection"),
    [
        ("raise KeyError", "the good side is not good: KeyError"),
        ("import time; time.sleep(0.1)", "bad side is not bad"),
    ],
)
def test_sides_that_are_not_as_claimed_stop_it_before_the_search(bisect, index, source, objection):
    result = bisect(*everything(index, NAMES[:4]), source)
    assert (result.code, result.report["findings"], len(mixes(result))) == (
        3,
        [],
        2,
    )
    assert objection in gaps(result)


def test_equal_sides_are_no_pass(bisect, index):
    good, _ = everything(index, NAMES[:2])
    result = bisect(good, good, "raise KeyError")
    assert (result.code, "no package differs" in gaps(result)) == (3, True)


def make_environment(index, folder, *pins):
    subprocess.run(
        [UV, "-q", "venv", "--python", environment("python3.11") / "bin/python", folder], check=True
    )
    install = [
        UV,
        "-q",
        "pip",
        "install",
        "--no-cache",
        "--no-index",
        "--find-links",
        index.folder,
        "--python",
        folder,
    ]
    subprocess.run([*install, *pins], check=True)
    return folder


def files(folder):
    return {
        os.path.join(root, name): os.lstat(os.path.join(root, name)).st_mtime_ns
        for root, _, names in os.walk(folder)
        for name in names
    }


@pytest.mark.slow
def test_environments_are_only_read_and_what_cannot_be_had_is_listed(bisect, index, tmp_path):
    everything(index, ["part00", "part01", "private"])
    good = make_environment(index, tmp_path / "old", "part00==1", "part01==1")
    bad = make_environment(index, tmp_path / "new", "part00==2", "part01==2", "private==2")
    (index.folder / "private-2-py3-none-any.whl").unlink()
    (bad / "conda-meta").mkdir()
    (bad / "conda-meta" / "libfoo.json").write_text(
        '{"name": "libfoo", "version": "3", "files": []}'
    )
    before = files(good), files(bad)
    result = bisect(good, bad, "import part01\nassert part01.VERSION == 1")
    assert pins(result) == ["part01==1"]
    assert (files(good), files(bad)) == before
    assert "libfoo absent -> 3, which only conda has" in gaps(result)
    assert "private==2, of the bad side, which no index has" in gaps(result)


@pytest.mark.slow
def test_a_saved_report_is_a_side(bisect, index, programs, tmp_path):
    _, bad = everything(index, NAMES[:3])
    source = "import part00, part01\nassert part01.VERSION == 1"
    good = make_environment(index, tmp_path / "old", "part00==1", "part01==1")
    doctor("run", "--python", good, "-o", tmp_path / "good.json", programs.write(source))
    result = bisect(tmp_path / "good.json", bad, source)
    assert pins(result) == ["part01==1"]
    assert [move["name"] for move in result.report["bisection"]["moves"]] == ["part00", "part01"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "saved",
    [
        "part00==1\r\npart01==1\r\n".encode("utf-16"),
        b"```\n> part00==1  # old\n> Part01 == 1\n```\n",
        b"Package Version\n------- -------\npart00  1\npart01  1\n",
    ],
)
def test_a_freeze_as_people_save_it(bisect, index, tmp_path, saved):
    _, bad = everything(index, NAMES[:2])
    (tmp_path / "old.txt").write_bytes(saved)
    assert pins(bisect(tmp_path / "old.txt", bad, "import part01\nassert part01.VERSION == 1")) == [
        "part01==1"
    ]


@pytest.mark.slow
def test_the_index_comes_from_pips_own_file(bisect, index, tmp_path):
    (tmp_path / "pip.conf").write_text(f"[global]\nno-index = yes\nfind-links = {index.folder}\n")
    env = {"PIP_CONFIG_FILE": tmp_path / "pip.conf", "PIP_NO_INDEX": "", "PIP_FIND_LINKS": ""}
    assert pins(
        bisect(*everything(index, ["part00"]), "import part00\nassert part00.VERSION == 1", env=env)
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("this is prose", "line 1"),
        ("", "names no package"),
        ("part00==7", "cannot install"),
        (None, "there is no"),
    ],
)
def test_a_side_that_is_none_gets_one_clear_line(bisect, index, tmp_path, text, cause):
    if text is not None:
        (tmp_path / "old.txt").write_text(text)
    result = bisect(tmp_path / "old.txt", everything(index, ["part00"])[1], "pass")
    assert (result.code, result.out) == (2, "")
    assert cause in result.err.splitlines()[-1]
