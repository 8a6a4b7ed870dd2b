"""Quotas and memory limits, on constructed cgroup trees."""

import pytest

from interferencedoctor.platforms.cgroup import find_quota, memory_room
from interferencedoctor.platforms.machine import idle_seconds
from interferencedoctor.platforms.os_errors import recorded_in

V1 = "cgroup cgroup rw,cpu,cpuacct"
V2 = "cgroup2 cgroup2 rw"


@pytest.fixture
def tree(tmp_path):
    """Lays out a /proc and one cgroup mount, whose name has a space, and gives the former."""

    def lay_out(filesystem, membership, files, root="/"):
        mount, proc = tmp_path / "control groups", tmp_path / "proc"
        point = str(mount).replace(" ", "\\040")
        mounts = (
            "20 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
            f"30 20 0:26 {root} {point} rw shared:9 - {filesystem}\n"
        )
        contents = {proc / "self/mountinfo": mounts, proc / "self/cgroup": membership + "\n"}
        for path, text in (
            contents | {mount / name: text + "\n" for name, text in files.items()}
        ).items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        return proc

    return lay_out


def v1_limit(group, quota, period=100000):
    return {f"{group}/cpu.cfs_quota_us": str(quota), f"{group}/cpu.cfs_period_us": str(period)}


@pytest.mark.parametrize(
    ("filesystem", "membership", "files", "cpus"),
    [
        (V2, "0::/pod", {"pod/cpu.max": "150000 100000"}, 1.5),
        (V2, "0::/pod", {"pod/cpu.max": "max 100000"}, None),
        (V2, "0::/", {"cpu.max": "5000 20000"}, 0.25),
        (V2, "0::/pod/app", {"pod/cpu.max": "200000 100000", "pod/app/cpu.max": "max 100000"}, 2),
        (
            V2,
            "0::/pod/app",
            {"pod/cpu.max": "200000 100000", "pod/app/cpu.max": "800000 100000"},
            2,
        ),
        (
            V2,
            "0::/pod/app",
            {"pod/cpu.max": "200000 100000", "pod/app/cpu.max": "50000 100000"},
            0.5,
        ),
        (V2, "0::/pod", {"pod/cpu.max": "max 100000", "other/cpu.max": "50000 100000"}, None),
        (V2, "0::/a:b", {"a:b/cpu.max": "300000 100000"}, 3),
        (V1, "4:cpu,cpuacct:/job", v1_limit("job", 250000), 2.5),
        (V1, "4:cpu,cpuacct:/job", v1_limit("job", -1), None),
        (
            V1,
            "4:cpu,cpuacct:/job/step",
            v1_limit("job", 50000, 50000) | v1_limit("job/step", -1),
            1,
        ),
        (
            V1,
            "5:cpuset:/other\n4:cpu,cpuacct:/job\n0::/other",
            v1_limit("job", -1) | v1_limit("other", 1000),
            None,
        ),
    ],
)
def test_the_tightest_quota_on_the_way_to_the_root_counts(
    tree, filesystem, membership, files, cpus
):
    quota = find_quota(proc=tree(filesystem, membership, files))
    assert (quota and quota.cpus) == cpus


def test_a_container_sees_its_group_as_the_root_of_the_mount(tree):
    proc = tree(V1, "4:cpu,cpuacct:/docker/abc", v1_limit(".", 50000), root="/docker/abc")
    assert find_quota(proc=proc).cpus == 0.5


def test_a_system_without_cgroups_has_no_limits(tmp_path):
    assert (find_quota(proc=tmp_path), memory_room(tmp_path)) == (None, float("inf"))


def test_throttling_is_the_share_of_periods_since_an_earlier_look(tree):
    proc = tree(
        V2, "0::/", {"cpu.max": "50000 100000", "cpu.stat": "nr_periods 140\nnr_throttled 40"}
    )
    assert find_quota(proc=proc).throttled_since((100, 10)) == 0.75


def test_the_page_cache_counts_as_room(tree):
    files = {
        "pod/memory.max": "1000",
        "pod/memory.stat": "anon 300\nfile 600",
        "pod/app/memory.max": "max",
    }
    assert memory_room(tree(V2, "0::/pod/app", files)) == 700


def test_the_root_of_a_mount_is_escaped_too(tree):
    proc = tree(V2, "0::/my pod/app", {"app/cpu.max": "50000 100000"}, root="/my\\040pod")
    assert find_quota(proc=proc).cpus == 0.5


def test_a_group_outside_our_namespace_is_a_refusal_and_not_our_own(tree):
    proc, missed = tree(V2, "0::/", {"cpu.max": "50000 100000"}), []
    (proc / "7").mkdir()
    (proc / "7" / "cgroup").write_text("0::/../app.scope\n")
    with recorded_in(missed):
        assert find_quota(7, proc) is None
    assert [miss.check for miss in missed] == ["quota"]


def test_idle_time_goes_by_number_where_a_cpu_is_offline(tmp_path):
    (tmp_path / "stat").write_text(
        "cpu  0 0 0 900 0\ncpu0 1 1 1 100 0\ncpu2 1 1 1 300 100\ncpu3 1 1 1 500 0\n"
    )
    assert idle_seconds([2, 3], tmp_path / "stat") == 9
