import time

from probes.timing import Callers


def test_no_thread_is_timed_until_all_have_made_their_first_call():
    events = []

    def quick():
        events.append("quick")

    def slow_at_first():
        if "slow" not in events:
            time.sleep(0.1)
        events.append("slow")

    calls = Callers().block([quick, slow_at_first], 0.001)["calls"]
    assert events[:2] == ["quick", "slow"] and len(calls) >= 4
