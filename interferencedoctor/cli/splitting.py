"""Splits a command line into the doctor's options and the user's program or text."""

import re

_RUN_SWITCHES = (
    "--verify",
    "--in-place",
    "--force",
    "--releases",
    "--higher-is-better",
    "--details",
    "--allow-inconclusive",
    "--no-redact",
    "--verbose",
    "--help",
    "-h",
)


def _takes_next_word(option: str) -> bool:
    if option == "-o":
        return True
    return option.startswith("--") and "=" not in option and option not in _RUN_SWITCHES


def split_program(words: list[str]) -> tuple[list[str], list[str]]:
    """Split the words into our options and the program.

    argparse would claim some of the program's options, and drop its `--`.
    """
    index = 0
    while index < len(words) and words[index].startswith("-"):
        word = words[index]
        if word == "--":
            return words[:index], words[index + 1 :]
        if word.startswith(("-m", "-c")):
            return words[:index], [word[:2], *filter(None, [word[2:]]), *words[index + 1 :]]
        index += 2 if _takes_next_word(word) else 1
    return words[:index], words[index:]


def split_text(words: list[str]) -> tuple[list[str], list[str]]:
    """Split the words of `explain` into our options and the text.

    A traceback may start with a row of dashes, and a message may quote another program's options.
    """
    options: list[str] = []
    text: list[str] = []
    for index, word in enumerate(words):
        if word == "--":
            return options, text + words[index + 1 :]
        is_ours = word in ("-h", "--help", "-v", "-vv", "--verbose")
        if is_ours or (not text and re.fullmatch(r"--?[a-z][\w=-]*", word)):
            options.append(word)
        else:
            text.append(word)
    return options, text
