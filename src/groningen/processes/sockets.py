"""Finds the processes of this host that are at the other end of some processes' connections."""

import contextlib
import os
import socket
import struct
from collections.abc import Collection, Iterator
from pathlib import Path

import psutil

# From sock_diag(7).
_NETLINK_SOCK_DIAG = 4
_SOCK_DIAG_BY_FAMILY = 20
_REQUEST_A_DUMP = 0x301
_ESTABLISHED = 1 << 1
_SHOW_PEER = 4
_PEER_ATTRIBUTE = 2
_MESSAGE_HEADER = struct.Struct("=IHHII")
_UNIX_REQUEST = struct.Struct("=BBHIIIII")
# A socket's inode, and the type and the value of its first attribute.
_UNIX_ANSWER = struct.Struct("=4xI8x2xHI")


def called_processes(pids: Collection[int]) -> set[int]:
    """Return the other processes that these are connected to, over TCP or a Unix socket."""
    own = {inode for pid in pids for inode in _socket_inodes(pid)}
    if not own:
        return set()
    found = _over_tcp(pids)
    if peers := {peer for inode, peer in _unix_peers() if inode in own} - own:
        found |= {pid for pid in psutil.pids() if not peers.isdisjoint(_socket_inodes(pid))}
    return found - {*pids}


def _socket_inodes(pid: int) -> Iterator[int]:
    with contextlib.suppress(OSError):
        for descriptor in Path(f"/proc/{pid}/fd").iterdir():
            with contextlib.suppress(OSError):
                if (target := descriptor.readlink().name).startswith("socket:["):
                    yield int(target[len("socket:[") : -1])


def _over_tcp(pids: Collection[int]) -> set[int]:
    connections = [each for each in psutil.net_connections("tcp") if each.laddr and each.raddr]

    def end(address: tuple[object, ...]) -> tuple[str, object]:
        return str(address[0]).removeprefix("::ffff:"), address[1]

    far_ends = {(end(each.raddr), end(each.laddr)) for each in connections if each.pid in pids}
    return {
        each.pid
        for each in connections
        if each.pid and (end(each.laddr), end(each.raddr)) in far_ends
    }


def _unix_peers() -> Iterator[tuple[int, int]]:
    """Yield the inode of each connected Unix socket with its peer's, which /proc doesn't show."""
    request = _UNIX_REQUEST.pack(socket.AF_UNIX, 0, 0, _ESTABLISHED, 0, _SHOW_PEER, 0, 0)
    size = _MESSAGE_HEADER.size + len(request)
    header = _MESSAGE_HEADER.pack(size, _SOCK_DIAG_BY_FAMILY, _REQUEST_A_DUMP, 1, os.getpid())
    with (
        contextlib.suppress(OSError),
        socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG) as kernel,
    ):
        kernel.send(header + request)
        while data := kernel.recv(1 << 16):
            offset = 0
            while offset < len(data):
                size, kind, *_ = _MESSAGE_HEADER.unpack_from(data, offset)
                if kind != _SOCK_DIAG_BY_FAMILY:
                    return
                if size >= _MESSAGE_HEADER.size + _UNIX_ANSWER.size:
                    inode, attribute, peer = _UNIX_ANSWER.unpack_from(
                        data, offset + _MESSAGE_HEADER.size
                    )
                    if attribute == _PEER_ATTRIBUTE:
                        yield inode, peer
                offset += (size + 3) & ~3
