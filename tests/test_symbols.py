"""Symbols are shown as a programmer writes them, and short."""

import pytest

from interferencedoctor.symbols import short_symbol, with_short_symbols


@pytest.mark.parametrize(
    ("symbol", "shown"),
    [
        ("sqlite3_deserialize", "sqlite3_deserialize"),
        ("_ZN5Highs13releaseMemoryEv", "Highs::releaseMemory"),
        ("__ZN5Highs13releaseMemoryEv", "Highs::releaseMemory"),
        (
            "_ZNKSt7__cxx1118basic_stringstreamIcSt11char_traitsIcESaIcEE3strEv",
            "std::basic_stringstream::str",
        ),
        ("_ZN3FooltERKS_", "Foo::operator<"),
        ("_ZN" + "x" * 300, "_ZN" + "x" * 74 + "..."),
    ],
)
def test_a_symbol(symbol, shown):
    assert short_symbol(symbol) == shown


def test_a_message():
    message = "a.so: undefined symbol: _ZN5QFont11tagToStringEj, version Qt_6"
    assert with_short_symbols(message) == "a.so: undefined symbol: QFont::tagToString, version Qt_6"
