"""The files that people really give `bisect` as a side."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from fixtures.bisections import gaps, pins, told
from fixtures.wheels import Index
from support import environment

from interferencedoctor.errors import UsageError
from interferencedoctor.subjects.environments.indexes import Indexes
from interferencedoctor.subjects.environments.sides import read_side
from interferencedoctor.subjects.environments.uv import Unreachable
from interferencedoctor.subjects.environments.venv_builder import VenvBuilder
from interferencedoctor.subjects.interpreter import choose

UV = Path(sys.executable).with_name("uv")
WORKS_BELOW = "import beta\nassert beta.VERSION < {}"
IS_SOUND = "import beta\nassert not hasattr(beta, 'BROKEN')"
BY_THE_FILES = {"PIP_NO_INDEX": "0", "PIP_FIND_LINKS": "", "PIP_INDEX_URL": "file:///no/index"}


@pytest.fixture
def other(tmp_path):
    return Index(tmp_path / "other")


@pytest.fixture
def sides(programs):
    return lambda good, bad: (programs.write(good, "good.txt"), programs.write(bad, "bad.txt"))


def test_index_options_mean_what_they_mean_to_pip(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "sesame")
    (tmp_path / "base.txt").write_text("--extra-index-url=https://${TOKEN}@c.example  # ours\n")
    (tmp_path / "side.txt").write_text(
        "--extra-index-url https://forgotten.example\n-i https://a.example\n"
        "--index-url \\\n  https://b.example --pre\n"
        "-r base.txt\n-f wheels\nbeta==1  # not beta.zip\n"
    )
    side = read_side(str(tmp_path / "side.txt"))
    assert side.lines == ["beta==1  # not beta.zip"]
    assert side.indexes == Indexes(
        main="https://b.example",
        extra=("https://sesame@c.example",),
        links=((tmp_path / "wheels").as_uri(),),
        prereleases=True,
    )


@pytest.mark.slow
def test_the_best_version_of_all_indexes_is_taken(bisect, index, other, sides):
    index.release("beta", 1)
    other.release("beta", 2)
    head = f"-i {index.url}\n--extra-index-url {other.url}\n"
    files = sides(f"{head}beta==1", f"{head}beta==2")
    assert pins(bisect(*files, WORKS_BELOW.format(2), env=BY_THE_FILES)) == ["beta==1"]


@pytest.mark.slow
def test_releases_with_a_local_version(bisect, index):
    index.release("beta", *(f"{number}+{build}" for number in range(1, 7) for build in "ab"))
    result = bisect({"beta": "1+a"}, {"beta": "6+a"}, WORKS_BELOW.format(4), "--releases")
    assert pins(result) == ["beta==3+a"] and "first bad release is 4+a" in told(result)


def test_an_index_that_does_not_answer_has_not_run_out_of_releases(tmp_path, monkeypatch):
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "cache"))
    builder = VenvBuilder(tmp_path, choose(sys.executable), Indexes(main="https://index.example"))
    with pytest.raises(Unreachable):
        builder.releases("beta", "1", "5")


@pytest.mark.slow
def test_releases_that_no_index_lists_are_a_gap(bisect, other, sides):
    other.release("beta", 1, 5)
    files = sides(str(other.wheel("beta", 1)), str(other.wheel("beta", 5)))
    result = bisect(*files, WORKS_BELOW.format(2), "--releases")
    assert "no index has a wheel" in gaps(result) and "first bad release" not in told(result)


@pytest.mark.slow
@pytest.mark.parametrize("form", ["relative paths", "indexes", "an index and a path"])
def test_the_pin_names_one_of_two_builds(bisect, index, other, sides, programs, form):
    index.release("beta", 1)
    other.release("beta", 1, code="BROKEN = True")
    (programs.folder / "wheels").symlink_to(other.folder)
    (programs.folder / "old wheels").symlink_to(index.folder)
    name = index.wheel("beta", 1).name
    good, bad = f"-i {index.url}\nbeta==1", f"wheels/{name}"
    if form == "relative paths":
        good = f"old wheels/{name}"
    elif form == "indexes":
        bad = f"-i {other.url}\nbeta==1"
    result = bisect(*sides(good, bad), IS_SOUND, "--fixes=pins.txt", env=BY_THE_FILES)
    assert pins(result)[0].startswith("beta @ ") and str(index.folder) not in result.out
    assert "another build of 1" in result.report["findings"][0]["title"]
    written = (programs.folder / "pins.txt").read_text().splitlines()[-1]
    assert written == f"beta @ {index.wheel('beta', 1).as_uri()}"


@pytest.mark.slow
def test_the_pin_excludes_a_bad_local_version(bisect, index, other, sides):
    index.release("beta", 1)
    other.release("beta", "1+fast", code="BROKEN = True")
    files = sides("beta==1", f"-f {other.folder}\nbeta==1+fast")
    assert pins(bisect(*files, IS_SOUND)) == ["beta===1"]


def lock_of(folder, index, version, name):
    """A lock that uv has made, saved away from its project."""
    project = folder / f"project{version}"
    project.mkdir()
    (project / "pyproject.toml").write_text(
        f"[project]\nname = 'app'\nversion = '1'\ndependencies = ['beta=={version}', 'gamma']\n"
    )
    options = ["-q", "--no-cache", "--default-index", index.url, "-p", environment("python3.11")]
    subprocess.run([UV, "export", *options, "-o", "pylock.toml"], cwd=project, check=True)
    return (project / name).rename(project / f"{version}-{name}")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["uv.lock", "pylock.toml"])
def test_a_lock_file_is_a_side(bisect, other, tmp_path, name):
    other.release("beta", 1, 2)
    other.release("gamma", 1)
    locks = [lock_of(tmp_path, other, version, name) for version in (1, 2)]
    result = bisect(*locks, WORKS_BELOW.format(2), env=BY_THE_FILES | {"PIP_INDEX_URL": other.url})
    assert pins(result)[0].startswith(("beta==1", "beta @ "))
    assert [move["name"] for move in result.report["bisection"]["moves"]] == ["beta"]


def test_a_lock_gives_its_default_groups_and_its_local_projects(tmp_path):
    (tmp_path / "pylock.toml").write_text("""
        lock-version = "1.0"
        default-groups = ["main"]
        [[packages]]
        name = "beta"
        version = "1"
        marker = "'main' in dependency_groups and 'gpu' not in extras"
        [[packages]]
        name = "app"
        directory = { path = ".", editable = true }
    """)
    assert read_side(str(tmp_path / "pylock.toml")).lines == [
        "beta==1 ; python_version >= '0' and python_version >= '0'",
        f"-e {tmp_path.as_uri()}",
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[[package]]\nname = "beta"\n[metadata]\nlock-version = "2.0"', "export it"),
        ('lock-version = "1.0"\n[[packages]]\nversion = "1"', "lacks 'name'"),
        ('lock-version = "1.0"\n[[packages]]\nname = ', "cannot read the lock"),
        ('[{"name": "beta"}]', "pip list --format json"),
        ("dependencies:\n  - numpy=1.26", "pip list --format json"),
    ],
)
def test_a_file_that_is_no_side_names_the_cause(tmp_path, text, cause):
    (tmp_path / "side").write_text(text)
    with pytest.raises(UsageError, match=cause):
        read_side(str(tmp_path / "side"))


@pytest.mark.slow
def test_the_json_of_pip_list_is_a_side(bisect, index, programs):
    index.release("beta", 1, 2)
    files = []
    for version in "12":
        listed = [{"name": "beta", "version": version}, {"name": "ours", "version": "1"}]
        files.append(programs.write(json.dumps(listed), f"{version}.json"))
    result = bisect(*files, WORKS_BELOW.format(2))
    assert pins(result) == ["beta==1"] and "ours==1, of the good side" in gaps(result)


@pytest.mark.slow
def test_a_freeze_made_inside_conda_is_a_side(bisect, index, sides):
    index.release("beta", 1, 2)
    index.release("gamma", 1)
    freeze = (
        "beta @ file:///builds/beta_170000000000{0}/work/dist/beta-{0}-py3-none-any.whl#sha256=0f\n"
        "gamma @ file:///builds/gamma_171000000000{0}/work\n"
        "solver @ file:///builds/solver-split_1720000000000/work/solver\n"
    )
    result = bisect(*sides(freeze.format(1), freeze.format(2)), WORKS_BELOW.format(2))
    assert pins(result) == ["beta==1"]
    assert "gamma, which conda built" in gaps(result) and "solver, of the bad side" in gaps(result)


@pytest.mark.slow
def test_a_freeze_borrows_the_index_that_only_the_other_side_names(bisect, other, sides):
    other.release("beta", 1, 2)
    files = sides("beta==1", f"-f {other.folder}\nbeta==2")
    assert pins(bisect(*files, WORKS_BELOW.format(2))) == ["beta==1"]
