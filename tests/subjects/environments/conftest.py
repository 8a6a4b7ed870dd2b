import pytest
from fixtures.wheels import Index
from support import doctor, environment


@pytest.fixture
def index(tmp_path):
    return Index(tmp_path / "index")


@pytest.fixture
def bisect(programs, index):
    """Each side is a file's name, or a mapping of versions."""

    def run(good, bad, source, *options, env=None):
        sides = [
            programs.write(
                "".join(f"{name}=={version}\n" for name, version in side.items()), f"{label}.txt"
            )
            if isinstance(side, dict)
            else side
            for label, side in [("good", good), ("bad", bad)]
        ]
        words = [
            "--good",
            sides[0],
            "--bad",
            sides[1],
            "--python",
            environment("python3.11"),
            "--format",
            "json",
        ]
        variables = index.env | {"UV_CACHE_DIR": programs.folder / "cache"} | (env or {})
        return doctor(
            "bisect", *words, *options, programs.write(source), cwd=programs.folder, env=variables
        )

    return run
