"""Lints the recipes in docs/gate.md, and runs the one for Slurm on a private one-node cluster.

Needs root, the environment of `make demo`,
actionlint, kubernetes-validate, and Debian's slurmctld, slurmd, slurm-client and munge.
"""

import contextlib
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
_SLURM = """\
ClusterName=recipes
SlurmctldHost={host}(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmctldPort=26817
SlurmdPort=26818
AuthInfo=socket={folder}/munge
StateSaveLocation={folder}
SlurmdSpoolDir={folder}
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/node.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/affinity
SelectType=select/cons_tres
MpiDefault=none
NodeName={host} NodeAddr=127.0.0.1 CPUs=2
PartitionName=all Nodes=ALL Default=YES
"""


@contextlib.contextmanager
def _daemon(command: str) -> Iterator[None]:
    with subprocess.Popen(command.split(), stderr=subprocess.DEVNULL) as daemon:
        try:
            time.sleep(2)
            yield
        finally:
            daemon.terminate()


def _run_on_slurm(folder: Path, script: str, submission: str) -> None:
    """Submit the recipe to a private cluster, scaled down to two tasks of two CPUs."""
    (folder / "scan.sbatch").write_text(script)
    (folder / "slurm.conf").write_text(
        _SLURM.format(host=socket.gethostname().partition(".")[0], folder=folder)
    )
    subprocess.run(["mungekey", f"--keyfile={folder}/key"], check=True)
    os.environ |= {
        "SLURM_CONF": f"{folder}/slurm.conf",
        "SBATCH_WAIT": "1",
        "VIRTUAL_ENV": f"{ROOT}/.envs/demo",
    }
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    files = (
        f"--key-file={folder}/key --socket={folder}/munge "
        f"--pid-file={folder}/munge.pid --seed-file={folder}/seed"
    )
    with (
        _daemon(f"munged --foreground --force {files}"),
        _daemon("slurmctld -D"),
        _daemon("slurmd -D"),
    ):
        smaller = submission.replace("--parsable", "--parsable --array=1-2 --cpus-per-task=2")
        subprocess.run(["sh", "-c", smaller], cwd=folder, check=True, timeout=1800)
    print((folder / "fleet.md").read_text())


def main() -> None:
    recipes = (ROOT / "docs" / "gate.md").read_text().partition("## Recipes")[2]
    workflow, job, script, submission = re.findall(r"```\w+\n(.*?)```", recipes, re.DOTALL)
    subprocess.run(["actionlint", "-"], input=workflow, text=True, check=True)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "job.yaml").write_text(job)
        subprocess.run(["kubernetes-validate", "--strict", f"{folder}/job.yaml"], check=True)
        _run_on_slurm(Path(folder), script, submission)


if __name__ == "__main__":
    main()
