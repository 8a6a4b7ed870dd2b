"""Plain `run` where a library is reached indirectly: faults are found, and choices respected."""

import pytest
from fixtures.scans import faults

PINNED = """
import _thread, functools, multiprocessing, time
import bully, meek
bully.native.pin()
time.sleep(0.1)  # both libraries could have pinned, so a sample must fall between their calls
def work(times):
    for _ in range(times):
        meek.native.work()
"""
VICTIMS = {
    "functools.partial": "call = functools.partial(meek.native.work)\n"
    "for _ in range(80):\n    call()",
    "short-lived workers": "with multiprocessing.Pool(2, maxtasksperchild=1) as pool:\n"
    "    pool.map(work, [3] * 24, chunksize=1)",
    "a thread of _thread": "done = _thread.allocate_lock()\ndone.acquire()\n"
    "_thread.start_new_thread(lambda: (work(80), done.release()), ())\ndone.acquire()",
}


@pytest.mark.parametrize("place", VICTIMS)
def test_a_pin_is_reported(programs, library, two_cpus, place):
    library("bully"), library("meek")
    script = programs.write(PINNED + VICTIMS[place])
    result = programs.run(script, python="python3.11", prefix=two_cpus)
    assert (result.code in (1, 3), "affinity:bully" in faults(result)) == (True, True)


def test_the_users_own_limit_beside_a_call_of_cdll_is_no_error(programs):
    programs.write("import ctypes, cv2\nctypes.CDLL(None)\ncv2.setNumThreads(1)", "myutils.py")
    script = programs.write("""
        import cv2, numpy, myutils
        frame = numpy.full((1080, 1920, 3), 77, "uint8")
        for _ in range(60):
            cv2.cvtColor(frame, cv2.COLOR_BGR2HSV)
    """)
    result = programs.run(script)
    assert (result.code, result.errors) == (0, [])


@pytest.mark.parametrize("worker", ["threading.Thread", "multiprocessing.Process"])
def test_an_uncaught_loader_error_in_a_worker_is_no_pass(programs, library, worker):
    library("calm")
    script = programs.write(f"""
        import calm, multiprocessing, threading
        worker = {worker}(target=lambda: calm.native.absent())
        worker.start()
        worker.join()
    """)
    result = programs.run(script, python="python3.11")
    assert (result.code in (1, 3), result.report["program"]["exit_code"]) == (True, 0)
    assert "undefined symbol: absent" in result.report["watch"]["failures"][0]["message"]
