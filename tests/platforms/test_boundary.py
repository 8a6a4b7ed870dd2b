"""Only platforms/ asks which system this is, and only a few folders start processes."""

import ast
import functools
import re
from pathlib import Path

import interferencedoctor

PACKAGE = Path(interferencedoctor.__file__).parent
ASKS_FOR_THE_SYSTEM = re.compile(
    r"sys\.(platform|getwindowsversion)"
    r"|os\.(name|uname)"
    r"|platform\.(system|platform|uname|mac_ver|win32_ver)"
    r"|(psutil|.*\bthreads)\.(LINUX|POSIX|WINDOWS|MACOS|OSX|\w*BSD|SUNOS|AIX)"
    r"|(.*\.)?platforms\.(linux|macos|windows|posix)(\..*)?"
)


def dotted_names(source):
    """Return what the source imports, and each attribute that it takes from a plain name."""
    names = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names.update(f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            names.add(f"{node.value.id}.{node.attr}")
    return names


@functools.cache
def names_by_module():
    paths = sorted(PACKAGE.rglob("*.py"))
    return {path.relative_to(PACKAGE): dotted_names(path.read_bytes()) for path in paths}


def uses(pattern, allowed_folders):
    """Return each use of a matching name outside those folders."""
    found = []
    for module, names in names_by_module().items():
        if module.parts[0] not in (*allowed_folders, "_bundled"):
            found += [f"{module}: {name}" for name in sorted(names) if pattern.fullmatch(name)]
    return found


def test_only_platforms_asks_which_system_this_is():
    assert "platforms/current.py: sys.platform" in uses(ASKS_FOR_THE_SYSTEM, [])
    assert uses(ASKS_FOR_THE_SYSTEM, ["platforms"]) == []


def test_only_subjects_platforms_and_what_starts_the_doctor_import_subprocess():
    subprocess = re.compile(r"subprocess(\..*)?")
    assert "fleet/tasks.py: subprocess" in uses(subprocess, [])
    assert uses(subprocess, ["subjects", "platforms", "fleet", "attach"]) == []
