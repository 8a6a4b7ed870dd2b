"""The user's files as a trial is to see them. The real ones are only read."""

import tokenize
from collections.abc import Callable, Iterable

Rewrite = Callable[[str], str]


def edited_files(rewrites: Iterable[tuple[str, Rewrite]]) -> dict[str, bytes]:
    """Return the new content of each path, or raise ValueError to say why there is none."""
    sources: dict[str, str] = {}
    encodings = {}
    for path, rewrite in rewrites:
        try:
            with tokenize.open(path) as file:
                sources[path] = rewrite(sources.get(path) or file.read())
                encodings[path] = file.encoding
        except (OSError, SyntaxError, IndexError):
            raise ValueError("its line is in no file that can be read") from None
    return {path: source.encode(encodings[path]) for path, source in sources.items()}
