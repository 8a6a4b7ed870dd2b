"""A full disk, a closed stream or too little memory gets one clear line."""

import sys
from pathlib import Path

import pytest
from support import doctor

PROFILE = Path(__file__).parent.parent / "profiles" / "tables" / "mvnc.txt"
COMMANDS = {
    "scan": ["scan", "--quick", "--python", sys.executable, "zlib"],
    "run": ["run", "--verify", "--python", sys.executable, "app.py"],
    "read-profile": ["read-profile", PROFILE],
}
SHELLS = [
    'exec "$@" >/dev/full',
    'ulimit -f 0; exec "$@"',
    'exec "$@" <&-',
    'exec "$@" >&- 2>&-',
    'ulimit -n 9; exec "$@"',
]
SHELLS += [f'ulimit -v {mb << 10}; exec "$@"' for mb in (30, 45, 60, 100, 200)]


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize("command", COMMANDS)
def test_no_traceback_and_no_finding(command, shell):
    Path("app.py").write_text("import zlib")
    result = doctor(*COMMANDS[command], prefix=["sh", "-c", shell, "sh"], timeout=120)
    assert "Traceback" not in result.err and "internal error" not in result.err, result.err
    assert result.code in (0, 2, 3)
    assert "/dev/full" not in shell or (result.code == 2 and "No space left" in result.err)
