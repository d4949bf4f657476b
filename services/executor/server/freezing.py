"""Detects a server that has stopped answering, as opposed to one that gets no requests."""

import asyncio
import re
import socket
import struct
from collections.abc import Collection, Iterator
from pathlib import PurePath
from typing import NamedTuple

from groningen.config.loads import has_load, load_targets
from groningen.messages import seconds_of
from groningen.quantities import count, duration
from groningen.services.executor.server.health import FATAL_FAILURE_COUNT
from groningen.services.executor.server.metrics.load_output import LOAD_TOOLS
from groningen.v1.config_pb2 import ServerConfig

_LOCAL_PORT = re.compile(r"(?:localhost|127\.0\.0\.1|\[::1\]):([0-9]+)")
_WINDOW_SHARE = 1 / 3
_MIN_SILENT_SECONDS = 2
# What follows a reply sooner may only acknowledge it, as in HTTP/2.
_MIN_REQUEST_GAP_SECONDS = 1
# Among real clients, one or two connections may stall for reasons of their own.
_MIN_LIVE_WAITING_COUNT = 3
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
    """Ask Linux's sock_diag for the open connections to those ports, or return [] if it fails."""
    found = []
    try:
        for family in (socket.AF_INET, socket.AF_INET6):
            for message in _dump(family):
                port, unread_bytes = _MESSAGE.unpack_from(message)
                if int.from_bytes(port, "big") in ports and (info := _tcp_info(message)):
                    sent_ms, received_ms, received_count, sent_count = info
                    received = received_ms / 1000 if received_count else None
                    sent = sent_ms / 1000 if sent_count else None
                    found.append(Connection(received, sent, unread_bytes))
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


class FreezeDetector:
    """Detects a local server that leaves requests unanswered for a third of the measured window."""

    def __init__(self, server: ServerConfig, *, is_on_this_host: bool) -> None:
        # How the server was frozen at the latest check, or "" if it wasn't.
        self.problem = ""
        named = _LOCAL_PORT.findall(f"{server.ready} {load_targets(server)}")
        self._ports = {server.first_port, *map(int, named)} if is_on_this_host else set()
        self._is_continuous = any(
            PurePath(word).name in tool.continuous_programs
            for word in server.load_command
            for tool in LOAD_TOOLS
        )
        self._min_waiting_count = 1 if has_load(server) else _MIN_LIVE_WAITING_COUNT
        self._silent_seconds = max(
            _MIN_SILENT_SECONDS,
            _WINDOW_SHARE * seconds_of(server.window),
            FATAL_FAILURE_COUNT * seconds_of(server.poll_interval),
        )

    async def look(self, *, is_loaded: bool) -> None:
        """Set `problem` if the server is frozen. `is_loaded` says that the load command runs."""
        connections = await asyncio.to_thread(open_connections, self._ports) if self._ports else []
        is_silent = all(
            each.sent_seconds_ago is None or each.sent_seconds_ago >= self._silent_seconds
            for each in connections
        )
        waiting_count = sum(self._has_waited(each, is_loaded) for each in connections)
        self.problem = ""
        if is_silent and waiting_count >= self._min_waiting_count:
            self.problem = (
                f"it stopped answering: it sent nothing for {duration(self._silent_seconds)}, "
                f"with {count(waiting_count, 'request')} waiting"
            )

    def _has_waited(self, connection: Connection, is_loaded: bool) -> bool:
        received, sent, unread_bytes = connection
        if received is None or received < self._silent_seconds:
            return False
        # The client's FIN counts as one unread byte.
        if sent is None or unread_bytes > 1 or (is_loaded and self._is_continuous):
            return True
        return sent - received > _MIN_REQUEST_GAP_SECONDS
