"""What is known to be harmless, and so may stand in a public report. All else is hidden."""

import re
import sys
from collections.abc import Collection

from ..model.host import RUNTIME_VARIABLE
from .secrets import is_secret_name

HIDDEN = "<hidden>"
NUMBER = re.compile(
    r"[-+]?\.?\d{1,10}(?:[.,:x-]\d{1,10}){0,20}(?:e[-+]?\d{1,3})?(?:[kKMG]B?|[mu]?s|%)?"
)
_VERSION = re.compile(
    r"v?\d{1,4}(?:\.\d{1,8}){1,2}(?:(?:a|b|rc|\.?post|\.?dev)\d{1,8})*(?:\+[a-z\d.]{1,20})?"
)
_QUANTITY_NAME = re.compile(
    r"(?i)(?:seed|size|steps|iters|iterations|samples|frames|rows|count|limit|length|port|pid"
    r"|bytes|requests)$"
    r"|(?<![a-z])(?:n|num|max|min)(?![a-z])"
)
_CODE_NAME = re.compile(r"(?i)(?<![a-z])(?:pin|(?:pass|pin|auth|access|sms)?code)$")
_ENDINGS = (
    "py pyc pyw pyz ipynb sh bash so txt md log cfg ini conf toml yaml yml json jsonl xml html "
    "csv tsv parquet npy npz pkl pickle h5 hdf5 nc pt pth ckpt safetensors onnx pb tflite rknn "
    "engine bin dat db zip tar gz "
    "jpg jpeg png bmp tif tiff webp gif mp4 avi mkv mov webm wav mp3 flac pdf"
)
_FILE_NAME = re.compile(rf"[\w .+-]*\.(?:{'|'.join(_ENDINGS.split())})(?:\.\d+)*", re.IGNORECASE)
_SHARED_OBJECT = re.compile(r"lib[\w+-]+\.(?:so(?:\.\d+)*|dylib)")
# One word of a variable's value, such as `passive`, `AVX2`, `xla_cpu_enable_fast_math` or `512`.
_SETTING_WORD = re.compile(
    r"[A-Za-z][a-z]{0,11}(?:_[a-z]{1,16})*|[A-Z]{1,12}\d{0,3}(?:_[A-Z\d]{1,8})*|\d{1,9}[a-zA-Z]?"
)
_SETTING = re.compile(
    r"spawn|fork|forkserver|__main__|cpu|cuda(?::\d+)?|blas|openmp|omp|tbb|workqueue|llvm"
    r"|[A-Za-z]+ExecutionProvider|session\.[a-z_.]+"
)


def is_runtime_variable(name: str) -> bool:
    if not re.fullmatch(r"[A-Z][A-Z\d_]*", name):
        return False
    return bool(RUNTIME_VARIABLE.fullmatch(name)) and not is_secret_name(name)


def is_version(text: str) -> bool:
    """Tell whether the text is a version.

    One of four numbers could be an address, and counts only if it is known.
    """
    return bool(_VERSION.fullmatch(text))


def is_quantity(name: str, text: str) -> bool:
    """Tell whether a number under this name measures something.

    A long one may be a code or an account's number.
    """
    if not NUMBER.fullmatch(text):
        return False
    digits = re.sub(r"\D", "", text)
    if _CODE_NAME.search(name) and len(digits) > 3:
        return False
    has_unit_or_parts = re.search(r"[^\d+-]", text)
    if has_unit_or_parts or _QUANTITY_NAME.search(name):
        return True
    is_round = len(digits.strip("0")) <= 3 or int(digits).bit_count() == 1
    return is_round or len(digits) <= 4


def is_value_of(variable: str, value: str) -> bool:
    """Tell whether the value reads like a setting of that runtime variable.

    The loader's variables hold paths, which lose their folders later.
    """
    if not is_runtime_variable(variable):
        return False
    if is_version(value):
        return True
    words = filter(None, re.split(r"[\s,.=:{}\[\]()-]", value))
    return variable.startswith("LD_") or all(map(_SETTING_WORD.fullmatch, words))


def is_setting(text: str) -> bool:
    return is_runtime_variable(text) or bool(
        _SETTING.fullmatch(text) or _SHARED_OBJECT.fullmatch(text)
    )


def is_module(text: str, modules: Collection[str]) -> bool:
    top, *parts = text.split(".")
    is_known = top in modules or top in sys.stdlib_module_names
    return is_known and all(re.fullmatch(r"[a-z_]+\d?", part) for part in parts)


def is_file_name(text: str) -> bool:
    return bool(_FILE_NAME.fullmatch(text))
