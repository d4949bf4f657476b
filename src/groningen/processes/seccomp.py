"""Observes chosen system calls of a process tree, through seccomp's user notification.

The kernel holds each such call until the listener has seen it, and then runs it unchanged. See
seccomp_unotify(2). libseccomp isn't used, as it is missing from many hosts and slim images.
"""

import contextlib
import fcntl
import os
import re
import select
import socket
import struct
from collections.abc import Iterator
from dataclasses import dataclass

# Each call's number on x86-64 and on AArch64, where some don't exist.
_NUMBERS: dict[str, tuple[int, int | None]] = {
    "open": (2, None),
    "creat": (85, None),
    "openat": (257, 56),
    "openat2": (437, 437),
    "mkdir": (83, None),
    "mkdirat": (258, 34),
    "mknod": (133, None),
    "mknodat": (259, 33),
    "unlink": (87, None),
    "unlinkat": (263, 35),
    "rmdir": (84, None),
    "rename": (82, None),
    "renameat": (264, 38),
    "renameat2": (316, 276),
    "link": (86, None),
    "linkat": (265, 37),
    "symlink": (88, None),
    "symlinkat": (266, 36),
    "truncate": (76, 45),
    "flock": (73, 32),
    "bind": (49, 200),
    "connect": (42, 203),
    "sendto": (44, 206),
    "shmget": (29, 194),
    "semget": (64, 190),
    "msgget": (68, 186),
    "mq_open": (240, 180),
    "io_uring_setup": (425, 425),
    "execve": (59, 221),
}
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
# These calls are reported only if the argument at this index has one of these bits.
_CONDITIONS = {
    "open": (1, WRITING),
    "openat": (2, WRITING),
    "flock": (1, fcntl.LOCK_EX),
    "sendto": (5, 0xFFFFFFFF),
}
# A machine's column in _NUMBERS, its AUDIT_ARCH value, and the number of seccomp(2).
_MACHINES = {"x86_64": (0, 0xC000003E, 317), "aarch64": (1, 0xC00000B7, 277)}
# Older kernels can't let a reported call go on.
_FIRST_KERNEL = (5, 5)

_INSTRUCTION = struct.Struct("=HBBI")
_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_ALLOW, _NOTIFY = 0x7FFF0000, 0x7FC00000
# The offsets of the fields of struct seccomp_data.
_NUMBER_AT, _ARCHITECTURE_AT, _ARGUMENTS_AT = 0, 4, 16
_RECEIVE, _SEND = 0xC0502100, 0xC0182101
_NOTIFICATION = struct.Struct("=QI4xi12x6Q")
_RESPONSE = struct.Struct("=Q12xI")
_CONTINUE = 1
_MAX_PATH_BYTES = 4096


@dataclass(frozen=True)
class Call:
    """A system call that a thread is about to make. Its readers raise OSError."""

    name: str
    thread_id: int
    arguments: tuple[int, ...]

    def integer(self, index: int) -> int:
        """Return an argument whose type is a C int."""
        return int.from_bytes(self.arguments[index].to_bytes(8)[4:], signed=True)

    def memory(self, index: int, size: int) -> bytes:
        """Return up to `size` bytes from where an argument points."""
        with open(f"/proc/{self.thread_id}/mem", "rb", buffering=0) as file:  # noqa: PTH123
            return os.pread(file.fileno(), size, self.arguments[index])

    def text(self, index: int) -> str:
        return os.fsdecode(self.memory(index, _MAX_PATH_BYTES).partition(b"\0")[0])


def is_supported() -> bool:
    host = os.uname()
    version = tuple(map(int, re.findall(r"\d+", host.release)[:2]))
    return host.machine in _MACHINES and version >= _FIRST_KERNEL


def installation() -> str:
    """Return the number of seccomp(2) and the filter's code, as the keeper takes them."""
    _, architecture, seccomp_number = _MACHINES[os.uname().machine]
    allow, notify = (_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _NOTIFY)
    code = [(_LOAD, 0, 0, _ARCHITECTURE_AT), (_IF_EQUAL, 1, 0, architecture), allow]
    code.append((_LOAD, 0, 0, _NUMBER_AT))
    for number, name in _names().items():
        body = [notify]
        if name in _CONDITIONS:
            index, bits = _CONDITIONS[name]
            body = [(_LOAD, 0, 0, _ARGUMENTS_AT + 8 * index), (_IF_ANY_BIT, 0, 1, bits)]
            body += [notify, allow]
        code += [(_IF_EQUAL, 0, len(body), number), *body]
    packed = b"".join(_INSTRUCTION.pack(*each) for each in (*code, allow))
    return f"{seccomp_number} {packed.hex()}"


def calls(listener: int, until: socket.socket) -> Iterator[Call]:
    """Yield each call, and let it go on afterwards. End when `until` becomes readable."""
    names, poll = _names(), select.poll()
    poll.register(listener, select.POLLIN)
    poll.register(until, select.POLLIN)
    while dict(poll.poll()) == {listener: select.POLLIN}:
        # Both requests fail if a signal has interrupted the call meanwhile.
        with contextlib.suppress(FileNotFoundError, InterruptedError):
            notification = fcntl.ioctl(listener, _RECEIVE, bytes(_NOTIFICATION.size))
            cookie, thread_id, number, *arguments = _NOTIFICATION.unpack(notification)
            yield Call(names[number], thread_id, tuple(arguments))
            fcntl.ioctl(listener, _SEND, _RESPONSE.pack(cookie, _CONTINUE))


def _names() -> dict[int, str]:
    column = _MACHINES[os.uname().machine][0]
    return {number: name for name, row in _NUMBERS.items() if (number := row[column])}
