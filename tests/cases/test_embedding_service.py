"""A web service around a real sentence-embedding model, under uvicorn."""

import socket
import subprocess

import pytest
from support import CouldNotTell, doctor, environment, missing

pytestmark = pytest.mark.timed

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SERVICE = """
    import fastapi, torch, transformers
    tokenizer = transformers.AutoTokenizer.from_pretrained({folder!r})
    model = transformers.AutoModel.from_pretrained({folder!r}).eval()
    app = fastapi.FastAPI()
    @app.get("/{{words}}")
    async def embed(words: int):
        tokens = tokenizer(["a truck waits at the gate " * words] * 2, return_tensors="pt")
        with torch.inference_mode():
            states = model(**tokens).last_hidden_state
        return torch.nn.functional.normalize(states.mean(1)).tolist()
"""
CLIENT = """
    import concurrent.futures, urllib.request
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({{}}))
    def ask(number):
        opener.open(f"http://127.0.0.1:{port}/{{2 + number % 5}}").read()
    list(concurrent.futures.ThreadPoolExecutor(4).map(ask, range(30)))
"""


@pytest.fixture
def serve(programs, two_cpus):
    service = environment("service")
    fetch = (
        "import huggingface_hub as hub; files = ['*.json', '*.txt', '*.safetensors']; "
        f"print(hub.snapshot_download({MODEL!r}, allow_patterns=files))"
    )
    fetched = subprocess.run([service / "bin/python", "-c", fetch], capture_output=True, text=True)
    if fetched.returncode:
        missing(f"the model {MODEL}")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    programs.write(SERVICE.format(folder=fetched.stdout.strip()), "service.py")
    client = programs.write(CLIENT.format(port=port), "client.py")
    (torch,) = environment("ml").glob("lib/*/site-packages")

    def serve(*options, workers):
        options += "--python", service, "--format", "json", "--load", f"python {client}"
        command = "uvicorn", "service:app", "--port", port, "--workers", workers
        return doctor(
            *options, *command, cwd=programs.folder, env={"PYTHONPATH": torch}, prefix=two_cpus
        )

    return serve


def test_the_pool_is_pytorchs_and_the_line_is_the_one_that_calls_the_model(serve):
    result = serve("run", workers=2)
    assert result.errors == ["oversubscription:torch"]
    assert result.finding("oversubscription:torch")["location"] == {"file": "service.py", "line": 9}


def test_one_worker_serves_as_well_in_less_memory(serve):
    options = "--objective", "memory", "--vary", "WORKERS=2,1", "--budget", "220"
    report = serve("tune", *options, workers="{WORKERS}").report
    if not report["cure"]:
        raise CouldNotTell(report["skipped"])
    gain = report["cure"]["gain"]
    assert report["cure"]["fixes"][0]["edits"] == ["WORKERS=1"]
    assert gain["before"]["memory_mb"] > 1.4 * gain["after"]["memory_mb"]
    assert gain["after"]["seconds"] < 1.1 * gain["before"]["seconds"]
