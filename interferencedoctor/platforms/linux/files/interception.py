"""Holds each system call that would change a file until a supervisor has answered it.

It works through seccomp's notifications, needs no privilege, and covers native code and every
descendant.
"""

import contextlib
import ctypes
import errno
import os
import select
import socket
import struct
from collections.abc import Callable, Collection
from typing import NamedTuple

from . import libc


class _Signature(NamedTuple):
    action: str
    numbers: tuple[int | None, int | None]  # on x86-64 and on AArch64
    # For each path, the arguments that hold its folder's descriptor and its name.
    paths: tuple[tuple[int | None, int], ...]
    flags: int | None = None  # the argument that holds them


_PLAIN, _AT = ((None, 0),), ((0, 1),)
_SIGNATURES = [
    _Signature("open", (2, None), _PLAIN, 1),
    _Signature("open", (257, 56), _AT, 2),  # openat
    _Signature("open", (85, None), _PLAIN),  # creat
    _Signature("change", (76, 45), _PLAIN),  # truncate
    _Signature("change", (90, None), _PLAIN),  # chmod
    _Signature("change", (268, 53), _AT),  # fchmodat
    _Signature("change", (452, 452), _AT),  # fchmodat2
    _Signature("change", (92, None), _PLAIN),  # chown
    _Signature("change", (260, 54), _AT),  # fchownat
    _Signature("change", (280, 88), _AT),  # utimensat
    _Signature("change", (188, 5), _PLAIN),  # setxattr
    _Signature("change", (197, 14), _PLAIN),  # removexattr
    _Signature("create", (83, None), _PLAIN),  # mkdir
    _Signature("create", (258, 34), _AT),  # mkdirat
    _Signature("create", (133, None), _PLAIN),  # mknod
    _Signature("create", (259, 33), _AT),  # mknodat
    _Signature("create", (88, None), ((None, 1),)),  # symlink
    _Signature("create", (266, 36), ((1, 2),)),  # symlinkat
    _Signature("link", (86, None), ((None, 0), (None, 1))),
    _Signature("link", (265, 37), ((0, 1), (2, 3))),  # linkat
    _Signature("remove", (87, None), _PLAIN),  # unlink
    _Signature("remove", (84, None), _PLAIN),  # rmdir
    _Signature("remove", (263, 35), _AT),  # unlinkat
    _Signature("rename", (82, None), ((None, 0), (None, 1))),
    _Signature("rename", (264, 38), ((0, 1), (2, 3))),  # renameat
    _Signature("rename", (316, 276), ((0, 1), (2, 3)), 4),  # renameat2
]
ACTIONS = {signature.action for signature in _SIGNATURES}
# The column in `numbers`, the architecture's id, and the number of `seccomp`.
_MACHINES = {"x86_64": (0, 0xC000003E, 317), "aarch64": (1, 0xC00000B7, 277)}
_OPENAT2 = 437
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC

_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_ALLOW, _NOTIFY, _FAIL = 0x7FFF0000, 0x7FC00000, 0x50000
_NO_NEW_PRIVILEGES, _SET_FILTER = 38, 1
_KEEP_SPECULATION, _NEW_LISTENER, _WAIT_KILLABLE = 4, 8, 32
_RECEIVE, _SEND, _ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40182103
_CONTINUE, _WORKING_FOLDER = 1, -100
_NOTIFICATION = struct.Struct("QIIiIQ6Q")


class Call(NamedTuple):
    pid: int
    action: str
    paths: list[str]  # real ones; none if the process's memory may not be read
    flags: int


Supervisor = Callable[[Call], int | None]
"""Returns None to let the call happen, or else skips it: with an error number, or 0 for success."""


def _signatures() -> dict[int, _Signature]:
    """Return the calls that this processor has, by their numbers."""
    column, _, _ = _MACHINES[os.uname().machine]
    signatures = {}
    for signature in _SIGNATURES:
        number = signature.numbers[column]
        if number is not None:
            signatures[number] = signature
    return signatures


def _instruction(code: int, value: int, if_true: int = 0, if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, if_true, if_false, value)


def _filter(actions: Collection[str]) -> list[bytes]:
    """Return the BPF program that has the supervisor notified of these kinds of call."""
    allow = _instruction(_RETURN, _ALLOW)
    notify = _instruction(_RETURN, _NOTIFY)
    _, architecture, _ = _MACHINES[os.uname().machine]
    program = [
        _instruction(_LOAD, 4),
        _instruction(_IF_EQUAL, architecture, 1),
        allow,
        _instruction(_LOAD, 0),
    ]
    # Its flags are out of a filter's reach, and its callers fall back on `openat`.
    program += [
        _instruction(_IF_EQUAL, _OPENAT2, 0, 1),
        _instruction(_RETURN, _FAIL | errno.ENOSYS),
    ]
    for number, signature in _signatures().items():
        if signature.action not in actions:
            continue
        body = [notify]
        if signature.action == "open" and signature.flags:
            load_flags = _instruction(_LOAD, 16 + 8 * signature.flags)
            body = [load_flags, _instruction(_IF_ANY_BIT, _WRITING, 0, 1), notify, allow]
        program += [_instruction(_IF_EQUAL, number, 0, len(body)), *body]
    return [*program, allow]


def install(actions: Collection[str], channel: socket.socket) -> None:
    """Put this process and its descendants under the supervisor at the channel's other end."""
    if os.uname().machine not in _MACHINES:
        raise OSError(errno.ENOSYS, "the system calls of this processor are not known")
    instructions = _filter(actions)
    code = ctypes.create_string_buffer(b"".join(instructions))
    program = struct.pack("HP", len(instructions), ctypes.addressof(code))
    _, _, number = _MACHINES[os.uname().machine]
    flags = _KEEP_SPECULATION | _NEW_LISTENER
    libc.call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    try:
        listener = libc.call("syscall", number, _SET_FILTER, flags | _WAIT_KILLABLE, program)
    except OSError:  # before Linux 5.19
        listener = libc.call("syscall", number, _SET_FILTER, flags, program)
    socket.send_fds(channel, [b"."], [listener])
    os.close(listener)


def _real_path(pid: int, folder: int, name: str, follows: bool) -> str:
    """Resolve a path as that process would."""
    if name in ("/dev/stdin", "/dev/stdout", "/dev/stderr"):
        return name
    for own, its in [("/proc/self/", ""), ("/proc/thread-self/", ""), ("/dev/fd/", "fd/")]:
        if name.startswith(own):
            name = f"/proc/{pid}/{its}{name.removeprefix(own)}"
    start = f"/proc/{pid}/fd/{folder}"
    if folder == _WORKING_FOLDER:
        start = f"/proc/{pid}/cwd"
    path = os.path.join(start, name).rstrip("/") or "/"
    parent, last = os.path.split(path)
    if follows or not name or last in (".", ".."):
        return os.path.realpath(path)
    return os.path.join(os.path.realpath(parent), last)


def _read_call(pid: int, signature: _Signature, arguments: list[int]) -> Call:
    flags = 0
    if signature.flags:
        flags = arguments[signature.flags] & 0xFFFFFFFF
    follows_links = signature.action in ("open", "change")
    paths = []
    with (
        contextlib.suppress(PermissionError),
        open(f"/proc/{pid}/mem", "rb", buffering=0) as memory,
    ):
        for folder_index, name_index in signature.paths:
            folder, name = _WORKING_FOLDER, b""
            if folder_index is not None:
                folder = ctypes.c_int(arguments[folder_index]).value
            if arguments[name_index]:
                name = os.pread(memory.fileno(), 4096, arguments[name_index]).partition(b"\0")[0]
            paths.append(_real_path(pid, folder, os.fsdecode(name), follows_links))
    return Call(pid, signature.action, paths, flags)


def _give_null(listener: int, identity: int) -> int:
    """Open the null device in the waiting process, and return its descriptor there."""
    with open(os.devnull, "r+b", buffering=0) as null:
        request = struct.pack("QIIII", identity, 0, null.fileno(), 0, 0)
        return libc.call("ioctl", listener, _ADD_DESCRIPTOR, request)


def _answer(listener: int, signatures: dict[int, _Signature], supervisor: Supervisor) -> None:
    notification = ctypes.create_string_buffer(_NOTIFICATION.size)
    libc.call("ioctl", listener, _RECEIVE, notification)
    identity, pid, _, number, _, _, *arguments = _NOTIFICATION.unpack(notification.raw)
    result = 0
    try:
        call = _read_call(pid, signatures[number], arguments)
        error = supervisor(call)
        if error == 0 and call.action == "open":
            result = _give_null(listener, identity)
    except OSError as failure:
        error = failure.errno or errno.EIO
    except OverflowError:  # a wild pointer
        error = errno.EFAULT
    response = struct.pack("QqiI", identity, 0, 0, _CONTINUE)
    if error is not None:
        response = struct.pack("QqiI", identity, result, -error, 0)
    libc.call("ioctl", listener, _SEND, response)


def serve(channel: socket.socket, supervisor: Supervisor) -> None:
    """Answer the calls of every process installed through the channel, until that is closed."""
    listeners = []
    poller = select.poll()
    poller.register(channel, select.POLLIN)
    try:
        while True:
            for descriptor, events in poller.poll():
                if descriptor == channel.fileno():
                    message, received, _, _ = socket.recv_fds(channel, 1, 1)
                    if not message:
                        return
                    listeners += received
                    signatures = _signatures()
                    os.set_inheritable(received[0], False)
                    poller.register(received[0], select.POLLIN)
                elif events & select.POLLIN:
                    # The caller may have died, or a signal may have interrupted it.
                    with contextlib.suppress(OSError):
                        _answer(descriptor, signatures, supervisor)
                else:
                    poller.unregister(descriptor)
    finally:
        for listener in listeners:
            os.close(listener)
