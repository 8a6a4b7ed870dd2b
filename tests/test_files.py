"""Text is read as it was saved."""

import random

import pytest

from interferencedoctor.files import decoded

LOCK = """lock-version = "1.0"
created-by = "uv"

[[packages]]
name = "shop"
directory = { path = "%s" }
"""


@pytest.mark.parametrize("folder", ["教版侧胆", "Реро", "Küche", "良襟表ェシケケ"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_few_letters_among_plain_text_are_kept(folder, encoding):
    assert decoded((LOCK % folder).encode(encoding)) == LOCK % folder


def test_utf_8_is_never_taken_for_windows_1252():
    chance = random.Random(0)
    for _ in range(200):
        letters = "".join(chr(chance.randint(0x4E00, 0x9FA5)) for _ in range(4))
        text = LOCK % letters + f"sha256 = '{chance.randbytes(32).hex()}'\n" * chance.randint(0, 9)
        assert decoded(text.encode()) == text


def test_windows_1252_is_still_read():
    assert decoded((LOCK % "Küche").encode("cp1252")) == LOCK % "Küche"
