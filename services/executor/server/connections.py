"""Reads the TCP connections that this host's servers have accepted, through Linux's sock_diag."""

import socket
import struct
from collections.abc import Collection, Iterator
from typing import NamedTuple

_NETLINK_SOCK_DIAG = 4
_SOCK_DIAG_BY_FAMILY = 20
_DUMP_REQUEST = 0x301
_INET_DIAG_INFO = 2
# ESTABLISHED, and CLOSE_WAIT, in which the client has given up.
_OPEN_STATES = 1 << 1 | 1 << 8
# The kernel's nlmsghdr, inet_diag_req_v2, inet_diag_msg, rtattr and tcp_info.
_HEADER = struct.Struct("=IHH8x")
_REQUEST = struct.Struct("=BBBxI48x")
_MESSAGE = struct.Struct("=4x2s50xI12x")
_ATTRIBUTE = struct.Struct("=HH")
_TCP_INFO = struct.Struct("=44xI4xI96xII")


class Connection(NamedTuple):
    # How long ago the server last got data and last sent some; None if it never has.
    received_seconds_ago: float | None
    sent_seconds_ago: float | None
    unread_bytes: int


def open_connections(ports: Collection[int]) -> list[Connection]:
    """Return the open connections to those ports, or [] if the kernel can't be asked."""
    found = []
    try:
        for family in (socket.AF_INET, socket.AF_INET6):
            for message in _dump(family):
                port, unread_bytes = _MESSAGE.unpack_from(message)
                if int.from_bytes(port, "big") in ports and (info := _tcp_info(message)):
                    sent, received, received_count, sent_count = info
                    found.append(
                        Connection(
                            received / 1000 if received_count else None,
                            sent / 1000 if sent_count else None,
                            unread_bytes,
                        )
                    )
    except OSError:
        return []
    return found


def _dump(family: int) -> Iterator[bytes]:
    request = _REQUEST.pack(family, socket.IPPROTO_TCP, 1 << _INET_DIAG_INFO - 1, _OPEN_STATES)
    header = _HEADER.pack(_HEADER.size + len(request), _SOCK_DIAG_BY_FAMILY, _DUMP_REQUEST)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
        kernel.settimeout(1)
        kernel.send(header + request)
        while True:
            data, offset = kernel.recv(1 << 16), 0
            while offset < len(data):
                length, kind, _ = _HEADER.unpack_from(data, offset)
                if kind != _SOCK_DIAG_BY_FAMILY:
                    return
                yield data[offset + _HEADER.size : offset + length]
                offset += _aligned(length)


def _tcp_info(message: bytes) -> tuple[int, ...] | None:
    offset = _MESSAGE.size
    while offset + _ATTRIBUTE.size <= len(message):
        length, kind = _ATTRIBUTE.unpack_from(message, offset)
        if kind == _INET_DIAG_INFO and length >= _ATTRIBUTE.size + _TCP_INFO.size:
            return _TCP_INFO.unpack_from(message, offset + _ATTRIBUTE.size)
        offset += _aligned(max(length, _ATTRIBUTE.size))
    return None


def _aligned(length: int) -> int:
    return (length + 3) & ~3
