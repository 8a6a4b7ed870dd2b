"""Photographs an HTML report in headless Chromium; by default, as the README's docs/report.png."""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
OFFLINE = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--hide-scrollbars",
)


def find_browser() -> str | None:
    return next(filter(None, map(shutil.which, BROWSERS)), None)


def screenshot(
    browser: str, page: Path, picture: Path, width: int, height: int, dark: bool
) -> None:
    flags = [
        *OFFLINE,
        f"--window-size={width},{height}",
        f"--blink-settings=preferredColorScheme={int(not dark)}",
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")  # Chromium refuses to start as root otherwise
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        draft = Path(folder, "page.png")
        command = [
            browser,
            *flags,
            f"--user-data-dir={folder}",
            f"--screenshot={draft}",
            page.resolve().as_uri(),
        ]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
        if not draft.exists():
            sys.exit(f"{browser} made no picture:\n{done.stderr[-2000:]}")
        shutil.copyfile(draft, picture)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path, help="an HTML report")
    parser.add_argument(
        "picture",
        type=Path,
        nargs="?",
        default=Path(__file__).parent.parent / "docs" / "report.png",
    )
    parser.add_argument("--width", type=int, default=1100)
    parser.add_argument("--height", type=int, default=1200)
    parser.add_argument("--dark", action="store_true")
    parser.add_argument(
        "--browser", default=find_browser(), help="default: Chromium or Chrome on PATH"
    )
    options = parser.parse_args()
    if not options.page.is_file():
        parser.error(f"{options.page} is not a file")
    if not options.browser:
        parser.error("found no Chromium on PATH; name one with --browser")
    screenshot(
        options.browser, options.page, options.picture, options.width, options.height, options.dark
    )


if __name__ == "__main__":
    main()
