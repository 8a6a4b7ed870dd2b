"""`fleet`: scans the nodes that the folder has no report of, and gives the files to compare."""

import contextlib
from argparse import Namespace
from pathlib import Path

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
    progress.say(
        f"{node.name} at {node.address}: {f'not scanned, {trouble}' if trouble else 'scanned'}"
    )


def scan_nodes(options: Namespace, thorough: bool, progress: Progress) -> list[Path]:
    """A node that was dead before the folder's first scan has left the cluster, and does not count."""
    words = _scan_words(options, thorough)
    folder = FleetFolder(options.folder, [f"--num-cpus={options.num_cpus:g}", *words])
    with (
        streams.stdout_to_stderr(),
        connect(options.address) as cluster,
    ):  # Ray prints of a node's death
        nodes = cluster.nodes()
        folder.create()
        due = [node for node in nodes if node.alive and not folder.has_report(node.name)]
        dead = sum(not node.alive for node in nodes)
        progress.say(
            f"{count(len(nodes) - dead, 'live node')}, {len(due)} to scan into {options.folder}; {dead} dead"
        )
        for node in due:
            folder.note_missing(node.name, "the scan was stopped before its turn had ended")
        with contextlib.suppress(KeyboardInterrupt):
            for answer in cluster.scan(
                due, words, options.num_cpus, options.node_timeout, progress
            ):
                _keep(answer, folder, progress)
    return [file for node in nodes if (file := folder.file(node.name))]
