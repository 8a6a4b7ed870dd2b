"""The knobs that are discovered in real packages which no probe describes."""

import msgspec
import pytest
from fixtures.scans import verified

from interferencedoctor.interventions.variants import describe
from interferencedoctor.model.record import Record
from interferencedoctor.rules.diagnosis import Diagnosis
from interferencedoctor.rules.settings import settings_of

SERVER = """
    import sys
    from concurrent.futures import ThreadPoolExecutor
    import grpc

    shout = grpc.unary_unary_rpc_method_handler(lambda text, context: text.upper())
    service = grpc.method_handlers_generic_handler("voice", {"shout": shout})
    server = grpc.server(ThreadPoolExecutor(2), handlers=[service])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(port, flush=True)
    sys.stdin.read()
"""
CLIENT = """
    import multiprocessing, subprocess, sys
    import grpc

    channels = []

    def shout(port):
        channel = grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)])
        channels.append(channel)
        return channel.unary_unary("/voice/shout")(b"hello")

    if __name__ == "__main__":
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        server = subprocess.Popen([sys.executable, "server.py"], **pipes)
        try:
            port = int(server.stdout.readline())
            shout(port)
            with multiprocessing.Pool(2) as pool:
                pool.map(shout, [port, port])
        finally:
            server.kill()
"""


def test_grpc_is_cured_by_its_own_support_for_forks(programs):
    programs.write(SERVER, "server.py")
    result = programs.run("--verify", programs.write(CLIENT), python="grpc")
    finding = result.finding("fork:grpc")
    assert (result.errors, finding["location"]["line"]) == (["fork:grpc"], 7)
    assert {"GRPC_ENABLE_FORK_SUPPORT": "1"} in [fix["env"] for fix in verified(finding)]
    evidence = " ".join(finding["evidence"])
    assert "program.py:17 forked" in evidence
    assert "The child got no further than program.py:18" not in evidence


@pytest.mark.parametrize(
    ("python", "module", "expected"),
    [
        ("grpc", "grpc", {"GRPC_ENABLE_FORK_SUPPORT"}),
        ("parquet", "pyarrow", {"ARROW_IO_THREADS", "OMP_NUM_THREADS"}),
    ],
)
def test_the_names_of_errors_and_states_are_no_variables(programs, python, module, expected):
    result = programs.run(programs.write(f"import {module}"), python=python)
    libraries = {library["name"]: library for library in result.report["environment"]["libraries"]}
    assert set(libraries[module]["variables"]) == expected


def test_the_thread_count_of_polars_is_among_the_settings(programs):
    program = programs.write("import polars\npolars.DataFrame({'a': range(1000)}).sum()")
    record = msgspec.convert(programs.run(program, python="ml").report, Record)
    settings = [describe(setting.variant) for setting in settings_of(Diagnosis(record))]
    assert "POLARS_MAX_THREADS=1" in settings
