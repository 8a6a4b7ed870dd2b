"""The doctor on Arm Linux, under QEMU."""

import pytest
from fixtures.machines import Machine, emulated_python, own_folder

from tools import emulated

pytestmark = [pytest.mark.emulated, pytest.mark.slow]


@pytest.fixture
def arm(tmp_path):
    return Machine(own_folder(tmp_path), emulated_python("arm"), emulated.in_qemu)


def test_a_healthy_program_passes(arm):
    result = arm.examine("run", arm.write("app.py", "import zlib\nzlib.compress(bytes(10**6))\n"))
    assert (result.code, result.report["host"]["system"].split()[-1]) == (0, "aarch64")


def test_a_lack_of_static_tls_is_named_and_cured(arm):
    program = arm.write(
        "app.py", "import uuid\nimport grpc\nimport zmq\nimport cv2\nimport lightgbm\n"
    )
    result = arm.examine("run", "--verify", "--budget=600", program, python="arm-tls")
    findings = [result.finding(id) for id in result.errors]
    assert {finding["mechanism"] for finding in findings} == {"shared-library"}
    assert "static TLS" in findings[0]["title"]
    assert result.report["cure"]["status"] == "verified"
    assert "libgomp" in result.report["cure"]["fixes"][-1]["env"]["LD_PRELOAD"]
