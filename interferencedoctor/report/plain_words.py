"""Tells words that a person would write, in prose or in code, from generated keys."""

import re

# For each letter, those that often follow it in English and in code.
_FOLLOWERS = {
    "a": "bcdfgiklmnprstuvwxyz",
    "b": "abeijlorsuy",
    "c": "acehiklmoprstuvy",
    "d": "adefgilnorstuy",
    "e": "abcdefgiklmnopqrstuvwxy",
    "f": "aefilorstuy",
    "g": "aeghilmnoprsu",
    "h": "aeimorstuy",
    "i": "abcdefgklmnopqrstvxz",
    "j": "aeou",
    "k": "aeilnsu",
    "l": "acdefilopstuvy",
    "m": "abdeimopstuy",
    "n": "acdefgiklmnopstuvy",
    "o": "abcdefgiklmnoprstuvwxy",
    "p": "adehiloprstuy",
    "q": "u",
    "r": "acdefgiklmnoprstuvwy",
    "s": "acdefghiklmnoprstuwy",
    "t": "acdefhilmnoprstuwy",
    "u": "abcdefgilmnprst",
    "v": "aeio",
    "w": "aehinors",
    "x": "ceipt",
    "y": "eimnpst",
    "z": "aeioz",
}
_LONGEST_WORD = 22
_SHORT = 5  # letters and digits, as in h5py or cu118: too few for a secret
_HUMP = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_NUMBER = re.compile(
    r"\d+(e\d{0,3}|[kKMGT]i?[Bb]?|[mun]?s|st|nd|rd|th|bit|[BDdxf]|(x\d+)+)?|0[xX][\da-fA-F]{1,16}"
)
# Terms of the field that hold digits.
_TERM = re.compile(
    r"(?i:(b?float|double|u?int|complex|datetime|timedelta|aarch|arm|amd|win|ilp|lp|base|wrap|lib)"
    r"(8|16|32|64|128)"
    r"|sha(1|256|512)|avx(2|512)|[cp]p3\d{1,2}[mt]?|c?python[23]?\d{0,2}|pybind11|cxx11"
    r"|manylinux\d{1,4}|cuda\d{1,3}x?|[123]d(?![a-z])|hdf5|h5|netcdf4|(pyqt|pyside|qt)[2-6]"
    r"|sqlite3|urllib3|boto3|psycopg2|jinja2|libiomp5|x509|utf8|latin1|linuxfb|elfclass(32|64))"
)


def _rare_pairs(word: str) -> int:
    lower = word.lower()
    return sum(second not in _FOLLOWERS[first] for first, second in zip(lower, lower[1:]))


def _is_pronounceable(letters: str) -> bool:
    """Tell whether ASCII letters read as one word, or as several in camel case."""
    if len(letters) <= _SHORT + 1:
        return True
    humps = _HUMP.findall(letters)
    if max(map(len, humps)) > _LONGEST_WORD or re.search(r"([a-z])\1{3}", letters):
        return False
    oddities = 0
    for hump in humps:
        if len(humps) > 1 and hump.isupper():  # an abbreviation, as in OSError
            oddities += 1 + max(_rare_pairs(hump) - 2, 0)
        elif len(hump) <= 2:
            oddities += 1
        else:
            oddities += _rare_pairs(hump)
    return oddities <= 1 + len(letters) // 12


def is_plain(word: str) -> bool:
    """Tell whether each part of a word or a path is a number, a term, or can be pronounced."""
    mixed_parts = 0
    for part in re.findall(r"[^\W_]+", word):
        if _NUMBER.fullmatch(part) or (part.isalpha() and not part.isascii()):
            continue
        for rest in _TERM.sub(" ", part).split():
            if rest.isalpha() and rest.isascii() and _is_pronounceable(rest):
                continue
            if len(part) > _SHORT:
                return False
            mixed_parts += 1
    return mixed_parts < 3  # else it is a key in groups, like 7KQ2-M9XA-44TD
