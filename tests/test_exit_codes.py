import pytest

from interferencedoctor.exit_codes import is_fault, killer
from interferencedoctor.model.failure import Failure


@pytest.mark.parametrize(
    "code, name, fault",
    [
        (0, "", False),
        (3, "", False),
        (0xFFFFFFFF, "", False),  # sys.exit(-1) on Windows
        (-11, "SIGSEGV", True),
        (-9, "SIGKILL", False),
        (3221225477, "STATUS_ACCESS_VIOLATION", True),
        (0xC0000420, "STATUS_C0000420", True),
        (0xC000013A, "SIGINT", False),
    ],
)
def test_an_exit_code_of_any_system_is_named(code, name, fault):
    assert (killer(code), is_fault(killer(code))) == (name, fault)


def test_both_ways_to_abort_on_windows_are_one_failure():
    def crash(name):
        return Failure(kind="crash", message=f"Process 4 died of {name}")

    assert crash("SIGABRT").is_same_as(crash(killer(0xC0000409)))
    assert not crash("SIGABRT").is_same_as(crash(killer(0xC0000005)))
