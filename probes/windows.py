"""What a process on Windows can learn of itself. Only there is this imported."""

from __future__ import annotations

import ctypes
import os
import sys
from typing import Any

_ctypes: Any = ctypes
# Instances of our own, since the program may give the shared ones other argument types.
_kernel32, _ntdll = _ctypes.WinDLL("kernel32"), _ctypes.WinDLL("ntdll")
# This one keeps the GIL. It has the right calling convention only in a 64-bit process.
_quick_kernel32 = ctypes.PyDLL("kernel32") if sys.maxsize >> 32 else _kernel32
_Handle = ctypes.c_void_p
_kernel32.OpenProcess.restype = _Handle
_quick_kernel32.GetEnvironmentStringsW.restype = _Handle
_THIS_PROCESS, _THIS_THREAD = _Handle(-1), _Handle(-2)
_QUERY_PROCESS = 0x1000
_PINNED, _UNCHANGED = 1, 2  # what becomes of a module's count of references
_MOST_MODULES, _LONGEST_PATH = 4096, 32768

added_folders: list[str] = []  # by os.add_dll_directory


def note_added_folders() -> None:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "os.add_dll_directory":
            added_folders.append(os.fsdecode(arguments[0]))

    if hasattr(sys, "addaudithook"):
        sys.addaudithook(hook)


def module_handles() -> list[int | None]:
    handles, size = (_Handle * _MOST_MODULES)(), ctypes.c_ulong()
    room = ctypes.sizeof(handles)
    _quick_kernel32.K32EnumProcessModules(_THIS_PROCESS, handles, room, ctypes.byref(size))
    return handles[: size.value // ctypes.sizeof(_Handle)]


def _file_of(module: int | None) -> str:
    name = ctypes.create_unicode_buffer(_LONGEST_PATH)
    _kernel32.GetModuleFileNameW(_Handle(module), name, _LONGEST_PATH)
    return name.value


def program() -> str:
    return _file_of(None)


_real_paths: dict[str, str] = {}


def dlls() -> list[str]:
    """Return the loaded DLLs and extension modules, in the order that they came."""
    names = [name for name in map(_file_of, module_handles()[1:]) if name]
    for name in set(names) - set(_real_paths):
        _real_paths[name] = os.path.realpath(name)
    return [_real_paths[name] for name in names]


def loaded(path: str, pinned: bool) -> Any:
    """Return a DLL that is loaded, or None. Only a `pinned` one stays when the program frees it."""
    module = _Handle()
    for name in [name for name, real in list(_real_paths.items()) if real == path]:
        flag = _PINNED if pinned else _UNCHANGED
        if _kernel32.GetModuleHandleExW(flag, name, ctypes.byref(module)):
            return ctypes.CDLL(name, handle=module.value)
    return None


def variables() -> list[str]:
    """Return the process's own entries, which have what native code sets too."""
    address = block = _quick_kernel32.GetEnvironmentStringsW()
    entries = []
    while block and ctypes.wstring_at(address):
        entries.append(ctypes.wstring_at(address))
        address += len(entries[-1].encode("utf-16-le", "surrogatepass")) + 2
    _quick_kernel32.FreeEnvironmentStringsW(_Handle(block))
    return [entry for entry in entries if not entry.startswith("=")]  # each drive's working folder


def name_this_thread(name: str) -> None:
    _kernel32.SetThreadDescription(_THIS_THREAD, name)


def pid_of(handle: int) -> int:
    return _kernel32.GetProcessId(_Handle(handle))


def launcher_and_parent() -> tuple[int, int]:
    """Return the venv's launcher that started this process, if any, and who started that."""
    parent = os.getppid()
    if program().lower() == sys.executable.lower():
        return 0, parent
    handle = _Handle(_kernel32.OpenProcess(_QUERY_PROCESS, False, parent))
    image, size = ctypes.create_unicode_buffer(_LONGEST_PATH), ctypes.c_ulong(_LONGEST_PATH)
    basics = (ctypes.c_size_t * 6)()  # the last is the id of its parent
    _kernel32.QueryFullProcessImageNameW(handle, 0, image, ctypes.byref(size))
    _ntdll.NtQueryInformationProcess(handle, 0, basics, ctypes.sizeof(basics), None)
    _kernel32.CloseHandle(handle)
    # multiprocessing goes past the launcher, and its children still have the venv's executable.
    is_launcher = image.value and os.path.samefile(image.value, sys.executable)
    return (parent, basics[5]) if is_launcher else (0, parent)
