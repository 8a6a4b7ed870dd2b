"""What a scan is asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ScanOptions:
    libraries: Sequence[str] = ()
    python: str | None = None
    probes: Sequence[Path] = ()
    everything: bool = False
    quick: bool = False
    thorough: bool = False  # confirm and cure the warnings that need a usage pattern, too
    workers: int | None = None
    budget: float | None = None  # seconds for the whole scan
    timeout: float = (
        60  # seconds for one step of one library; a step that sleeps gets a sixth of it
    )
    video: Path | None = None
    image: Path | None = None
    seed: int | None = None

    @property
    def media(self) -> dict[str, Path]:
        return {
            kind: path for kind, path in {"video": self.video, "image": self.image}.items() if path
        }
