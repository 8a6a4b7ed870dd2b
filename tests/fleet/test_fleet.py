"""`fleet` on a real Ray cluster of three nodes, all on this machine's loopback interface."""

import json
import os
import socket
import subprocess
import sys

import psutil
import pytest
from fixtures.scans import assert_refused
from fixtures.wheels import Index
from support import DOCTOR, doctor

pytestmark = pytest.mark.slow
LOCAL = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
PROBE = """
import os, pathlib, time

def load(context):
    log = pathlib.Path({log!r})
    with log.open("a") as file:
        print(os.environ["NODE"], os.environ.get("OMP_NUM_THREADS"), os.getpid(), file=file)
    while log.with_name("hold-" + os.environ["NODE"]).exists():
        time.sleep(0.1)
    if os.environ.get("SHARD_BIND_THREADS"):
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
"""


class Cluster:
    def __init__(self, folder, monkeypatch):
        for name, value in (LOCAL | {"HOME": str(folder), "RAY_AUTH_MODE": "disabled"}).items():
            monkeypatch.setenv(name, value)
        from ray.cluster_utils import Cluster

        self.folder, self._patch, self._ray = folder, monkeypatch, Cluster()
        self.log = folder / "log"
        (folder / "shard.py").write_text(PROBE.format(log=str(self.log)))

    def add(self, name, options=None, **variables):
        with self._patch.context() as patch:
            for variable, value in (variables | {"NODE": name}).items():
                patch.setenv(variable, value)
            small = {"num_cpus": 1, "object_store_memory": 80 << 20, "include_dashboard": False}
            return self._ray.add_node(node_ip_address="127.0.0.1", **small | (options or {}))

    def kill(self, node):
        self._ray.remove_node(node, allow_graceful=False)

    def close(self):
        self._ray.shutdown()

    def arguments(self, *more):
        scan = ["hashlib", "--quick", f"--probe={self.folder / 'shard.py'}"]
        return [
            "fleet",
            *scan,
            f"--address={self._ray.address}",
            f"--folder={self.folder / 'fleet'}",
            *more,
        ]

    def visits(self):
        """The node, Ray's variable and the process of each load of the probe."""
        return (
            [line.split() for line in self.log.read_text().splitlines()]
            if self.log.exists()
            else []
        )


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    cluster = Cluster(tmp_path, monkeypatch)
    yield cluster
    cluster.close()


def test_a_faulty_node_a_killed_one_and_a_rerun(cluster, two_cpus):
    cluster.add("head")
    faulty, doomed = cluster.add("faulty", SHARD_BIND_THREADS="1"), cluster.add("doomed")
    (cluster.folder / "hold-doomed").touch()
    command = [DOCTOR, *cluster.arguments("--format=json")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as fleet:
        while not any(node == "doomed" for node, _, _ in cluster.visits()):
            with pytest.raises(subprocess.TimeoutExpired):
                fleet.wait(0.2)
        held = psutil.Process(int(cluster.visits()[-1][2]))
        cluster.kill(doomed)
        out = fleet.communicate(timeout=180)[0]
    assert out.startswith("{"), out
    comparison = json.loads(out)
    assert (fleet.returncode, comparison["reports"]) == (3, 2)
    assert [
        doomed.node_id[:12] in node and "died" in why
        for node, why in comparison["not_scanned"].items()
    ] == [True]
    (pinned,) = [group for group in comparison["groups"] if "affinity:shard" in group["findings"]]
    assert pinned["reports"] == [f"node-{faulty.node_id[:12]}.json"]
    assert "SHARD_BIND_THREADS" in [difference["name"] for difference in comparison["differences"]]
    assert not psutil.wait_procs([held], 20)[1] or held.status() == psutil.STATUS_ZOMBIE

    nodes = [node for node, _, _ in cluster.visits()]
    assert nodes == sorted(nodes, key=nodes.index), "two scans ran at once on one host"
    assert {threads for _, threads, _ in cluster.visits()} == {"1"}, (
        "the scan did not get Ray's variables"
    )

    cluster.log.unlink()
    cluster.add("new")
    again = doctor(*cluster.arguments("--fail-on=warning"))
    assert {node for node, _, _ in cluster.visits()} == {"new"}
    assert again.code == 1 and "3 reports" in again.out and "1 node not scanned" in again.out
    assert "Not scanned" in doctor("compare", cluster.folder / "fleet").out


def test_a_node_that_times_out_is_scanned_by_the_rerun(cluster):
    cluster.add("head")
    (cluster.folder / "hold-head").touch()
    late = doctor(*cluster.arguments("--node-timeout=3"))
    assert late.code == 3 and "longer than 3 s" in late.out
    (cluster.folder / "hold-head").unlink()
    assert json.loads(doctor(*cluster.arguments("--format=json")).out)["not_scanned"] == {}
    assert_refused(doctor(*cluster.arguments("--workers=2")), "another --folder")


@pytest.mark.parametrize("through_client", [True, False])
def test_a_head_with_no_cpus_and_a_runtime_env(cluster, through_client):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    cluster.add("head", {"num_cpus": 0, "ray_client_server_port": port})
    cluster.add("worker")
    index = Index(cluster.folder / "index")
    index.release("ours", 7)
    (cluster.folder / "job").mkdir()
    (cluster.folder / "job" / "helper.py").write_text("import ours\nassert ours.VERSION == 7")
    runtime_env = {
        "working_dir": str(cluster.folder / "job"),
        "env_vars": {"OMP_NUM_THREADS": "3", "API_TOKEN": "sesame"},
    }
    if through_client:  # otherwise two nodes on one machine would build it in one folder at once
        runtime_env["pip"] = [str(index.wheel("ours", 7))]
    else:
        (cluster.folder / "job" / "ours.py").write_text("VERSION = 7")
    (cluster.folder / "job.json").write_text(json.dumps(runtime_env))
    words = cluster.arguments(f"--runtime-env={cluster.folder / 'job.json'}", "--format=json")
    words.insert(1, "helper")
    if through_client:
        words.append(f"--address=ray://127.0.0.1:{port}")
    comparison = doctor(*words).report
    assert (comparison["reports"], comparison["not_scanned"]) == (2, {})
    assert {(node, threads) for node, threads, _ in cluster.visits()} == {
        ("head", "3"),
        ("worker", "3"),
    }
    saved = "".join(path.read_text() for path in (cluster.folder / "fleet").iterdir())
    assert '"name": "helper"' in saved and "even alone" not in saved and "sesame" not in saved


@pytest.mark.parametrize(("text", "cause"), [("pip: [a", "line 1"), ("- a", "a mapping")])
def test_a_runtime_env_that_is_none(tmp_path, text, cause):
    (tmp_path / "job.yaml").write_text(text)
    assert_refused(doctor("fleet", "--runtime-env=job.yaml", cwd=tmp_path), cause)


def test_without_a_cluster_nothing_is_started(tmp_path):
    env = LOCAL | {"RAY_TMPDIR": tmp_path, "HOME": tmp_path}
    assert_refused(doctor("fleet", env=env, cwd=tmp_path), "cannot connect")
    assert "fleet" not in os.listdir(tmp_path)


def test_without_ray_the_extra_is_named(tmp_path):
    code = (
        "import sys; sys.modules['ray'] = None; "
        "from interferencedoctor.cli import main; sys.exit(main(['fleet']))"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, cwd=tmp_path
    )
    assert done.returncode == 2 and "`fleet` extra" in done.stderr
