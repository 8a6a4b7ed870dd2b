"""`fleet`: scans the nodes that have no report in the folder yet."""

import contextlib
import hashlib
from argparse import Namespace
from pathlib import Path

from ..files import read_input
from ..fleet.cluster import Answer, connect
from ..progress import Progress
from ..report.fleet_folder import FleetFolder
from ..words import count
from . import streams


def _scan_words(options: Namespace, thorough: bool) -> list[str]:
    values = {"python": options.python, "workers": options.workers, "budget": options.budget}
    switches = {
        "quick": options.quick,
        "thorough": thorough,
        "all": options.all,
        "no-redact": options.no_redact,
    }
    words = [f"--{name}={value}" for name, value in values.items() if value]
    words += [f"--{name}" for name, is_on in switches.items() if is_on]
    return [*words, *(f"--probe={probe}" for probe in options.probe), *options.libraries]


def _keep(answer: Answer, folder: FleetFolder, progress: Progress) -> None:
    node, trouble = answer.node, answer.trouble
    if answer.report:
        folder.save(node.name, answer.report)
    if not folder.has_report(node.name):
        trouble = trouble or "what came back is no report that this release reads"
        folder.note_missing(node.name, trouble)
    outcome = f"not scanned, {trouble}" if trouble else "scanned"
    progress.say(f"{node.name} at {node.address}: {outcome}")


def scan_nodes(options: Namespace, thorough: bool, progress: Progress) -> list[Path]:
    """Scan the live nodes that have no report yet, and return the files to compare.

    A node that was dead before the folder's first scan has left the cluster, and does not count.
    """
    words = _scan_words(options, thorough)
    request = [f"--num-cpus={options.num_cpus:g}", *words]
    runtime_env = read_input(options.runtime_env, limit_mb=1) if options.runtime_env else ""
    if runtime_env:  # it may hold secrets, so the folder keeps only its hash
        request.insert(1, f"--runtime-env={hashlib.sha256(runtime_env.encode()).hexdigest()[:12]}")
    folder = FleetFolder(options.folder, request)
    # Ray prints to stdout when a node dies.
    with streams.stdout_to_stderr(), connect(options.address, runtime_env) as cluster:
        nodes = cluster.nodes()
        folder.create()
        due = [node for node in nodes if node.alive and not folder.has_report(node.name)]
        dead = sum(not node.alive for node in nodes)
        live = count(len(nodes) - dead, "live node")
        progress.say(f"{live}, {len(due)} to scan into {options.folder}; {dead} dead")
        for node in due:
            folder.note_missing(node.name, "the scan was stopped before its turn had ended")
        with contextlib.suppress(KeyboardInterrupt):
            answers = cluster.scan(due, words, options.num_cpus, options.node_timeout, progress)
            for answer in answers:
                _keep(answer, folder, progress)
    files = [folder.file(node.name) for node in nodes]
    return [file for file in files if file]
