"""Boots Debian's kernel under QEMU, on this machine's own files, and runs inside.py there.

Needs Debian's qemu-system-x86, busybox-static and cpio. The guest has no network, and can write
only its records.
"""

import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.fixtures.build import build

from ..environments import FOLDER, ROOT

RECORDS = ROOT / "tests" / "platforms" / "guest"
_KERNEL = FOLDER / "guest-kernel"
_DRIVERS = ("virtio_pci", "9pnet_virtio", "9p")
_PROCESSOR = "Haswell-noTSX,check=off"  # AMD's models show no SMT under emulation
_INIT = """#!/busybox sh
/busybox --install -s /bin
export PATH=/bin
for module in /modules/*; do insmod "$module"; done
share() {{ mount -t 9p -o "trans=virtio,msize=524288,$3" "$1" "$2"; }}
share host /host ro,cache=loose
mount -t proc none /host/proc
mount -t sysfs none /host/sys
mount -t cgroup2 none /host/sys/fs/cgroup
mount -t devtmpfs none /host/dev
mount -t tmpfs none /host/run
share records /host/mnt rw
cd /host && mount --move . / && \
chroot . /usr/bin/env -i PATH=/usr/bin HOME=/run TMPDIR=/run {command}
poweroff -f
"""


def _fetch_kernel() -> None:
    needs = subprocess.check_output(["apt-cache", "depends", "linux-image-amd64"], text=True)
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            ["apt-get", "download", re.findall(r"linux-image-\d\S+", needs)[0]],
            cwd=folder,
            check=True,
        )
        subprocess.run(["dpkg-deb", "--extract", *Path(folder).glob("*.deb"), _KERNEL], check=True)


def _modules(name: str) -> list[Path]:
    """Return a kernel module after those that it depends on, or nothing if it is built in."""
    found = []
    for file in _KERNEL.rglob(f"{name}.ko"):
        (needs,) = re.findall(rb"\0depends=([^\0]*)", file.read_bytes())
        for need in needs.decode().split(","):
            if need:
                found += _modules(need)
        found.append(file)
    return found


def _initial_disk(folder: Path, command: list[str]) -> Path:
    root = folder / "root"
    for name in ("bin", "host", "modules"):
        (root / name).mkdir(parents=True)
    modules = [module for driver in _DRIVERS for module in _modules(driver)]
    for number, module in enumerate(dict.fromkeys(modules)):
        shutil.copy(module, root / "modules" / f"{number:02}-{module.name}")
    shutil.copy(shutil.which("busybox") or "busybox", root)
    (root / "init").write_text(_INIT.format(command=shlex.join(command)))
    (root / "init").chmod(0o755)
    subprocess.run(
        "find . | cpio --create --format=newc --quiet > ../disk", shell=True, cwd=root, check=True
    )
    return folder / "disk"


def main() -> int:
    absent = [name for name in ("qemu-system-x86_64", "busybox", "cpio") if not shutil.which(name)]
    if absent:
        sys.exit(
            "Install Debian's qemu-system-x86, busybox-static and cpio: "
            f"{', '.join(absent)} not found"
        )
    if not _KERNEL.exists():
        _fetch_kernel()
    RECORDS.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="guest-") as scratch:
        fixtures = build(Path(scratch, "site-packages")).folder
        inside = [
            sys.executable,
            str(Path(__file__).with_name("inside.py")),
            str(fixtures),
            *sys.argv[1:],
        ]
        machine = (
            f"-accel tcg -cpu {_PROCESSOR} -smp cores=8,threads=2 -m 4G "
            "-nic none -nographic -no-reboot"
        )
        command: list[str | Path] = ["qemu-system-x86_64", *machine.split()]
        command += [
            "-kernel",
            *_KERNEL.glob("boot/vmlinuz-*"),
            "-initrd",
            _initial_disk(Path(scratch), inside),
        ]
        command += ["-append", "console=ttyS0 quiet loglevel=0 mitigations=off panic=-1"]
        command += [
            "-virtfs",
            "local,mount_tag=host,path=/,readonly=on,security_model=none,multidevs=remap",
        ]
        command += ["-virtfs", f"local,mount_tag=records,path={RECORDS},security_model=none"]
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, errors="replace"
        ) as guest:
            is_done = False
            for line in guest.stdout or ():
                print(line, end="", flush=True)
                if "All recorded" in line:
                    is_done = True
    return 0 if is_done else 1


if __name__ == "__main__":
    sys.exit(main())
