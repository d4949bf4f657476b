"""Records the files, ports and locks that a probe uses, and that a second copy would use too."""

import contextlib
import ipaddress
import logging
import os
import socket
import stat
import struct
import threading
from collections.abc import Mapping, MutableSequence
from pathlib import Path

import psutil

from groningen.config.syntax.placeholders import PORT
from groningen.processes import seccomp
from groningen.processes.keeper import LOST_PRIVILEGES
from groningen.processes.seccomp import Call
from groningen.services.executor.drivers.command.private_paths import PrivatePaths, is_the_kernels
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.work_pb2 import Sharing

_MAX_LISTED_COUNT = 5
_AT_FDCWD = -100
_IPC_PRIVATE = 0
_32_BIT_PROGRAM = b"\x7fELF\x01"
# Where a call has its folder's descriptor (None if it takes none), and its path.
_Place = tuple[int | None, int]
_OPENING: dict[str, _Place] = {"open": (None, 0), "openat": (0, 1)}
# The path is followed by the permissions.
_MAKING: dict[str, _Place] = {
    "mkdir": (None, 0),
    "mkdirat": (0, 1),
    "mknod": (None, 0),
    "mknodat": (0, 1),
}
_LINKING: dict[str, _Place] = {
    "link": (None, 1),
    "linkat": (2, 3),
    "symlink": (None, 1),
    "symlinkat": (1, 2),
    "creat": (None, 0),
    "rename": (None, 1),
    "renameat": (2, 3),
    "renameat2": (2, 3),
}
# These calls do nothing to a path that doesn't exist.
_CHANGING: dict[str, _Place] = {
    "unlink": (None, 0),
    "unlinkat": (0, 1),
    "rmdir": (None, 0),
    "truncate": (None, 0),
    "rename": (None, 0),
    "renameat": (0, 1),
    "renameat2": (0, 1),
}
# The C library looks up hosts and users through these.
_NAME_SERVICES = ("/run/nscd/", "/run/systemd/resolve/", "/run/systemd/userdb/", "/var/lib/sss/")
_DNS_PORT = 53

log = logging.getLogger(__name__)


class SharingRecorder(threading.Thread):
    """Sees each system call by which a command could meet another copy of itself."""

    def __init__(
        self, config: PipelineConfig, own_folder: Path, environment: Mapping[str, str], port: int
    ) -> None:
        """Prepare to record one trial. `port` is the one that a server was given, or 0."""
        super().__init__(name="sharing-recorder", daemon=True)
        # This stays None if the kernel refuses the filter.
        self.sharing: Sharing | None = None
        # The keeper sends the filter's listener through this.
        self._socket, self.keepers_socket = socket.socketpair()
        # A server may listen on the configured port whatever it is given.
        is_fixed = config.server.first_port and PORT not in str(config.command.args)
        self._port = 0 if is_fixed else port
        temporary = ("/tmp", "/var/tmp", "/dev/shm", environment.get("TMPDIR") or "/tmp")
        given_text = " ".join([*config.command.args, *environment.values()])
        self._private = PrivatePaths(own_folder, temporary, self._port, given_text)
        self._folder = Path(config.command.working_directory).resolve()
        self._found = Sharing()
        self._root_pid = 0
        self._has_lost_privileges = False

    def follow(self, root_pid: int) -> None:
        """Begin recording the descendants of a keeper that was given `keepers_socket`."""
        self._root_pid = root_pid
        self.start()

    def stop(self) -> None:
        """Stop recording. The command must have ended, as its calls would now fail."""
        with self._socket, self.keepers_socket:
            if self.is_alive():
                self._socket.shutdown(socket.SHUT_RD)
                self.join()

    def run(self) -> None:
        message, listeners, *_ = socket.recv_fds(self._socket, 1, 1)
        self._has_lost_privileges = message == LOST_PRIVILEGES
        for listener in listeners:
            os.set_inheritable(listener, False)
            self.sharing = self._found
            try:
                for call in seccomp.calls(listener, until=self._socket):
                    self._note_safely(call)
            finally:
                os.close(listener)

    def _note_safely(self, call: Call) -> None:
        try:
            self._note(call)
        except (FileNotFoundError, ProcessLookupError):
            # The thread has been killed, or its call has a closed descriptor and will fail.
            return
        except Exception:
            # Whatever went wrong, the command's calls must go on.
            log.debug("A call of %s couldn't be read", call.name, exc_info=True)
            self._found.incomplete = True

    def _note(self, call: Call) -> None:
        match call.name:
            case "execve":
                self._note_program(_path_of(call, (None, 0)))
            case "open" | "openat":
                place = _OPENING[call.name]
                self._note_open(call, place, call.integer(place[1] + 1), call.integer(place[1] + 2))
            case "openat2":
                self._note_open(call, (0, 1), *struct.unpack("=QQ", call.memory(2, 16)))
            case "flock":
                path = Path(f"/proc/{call.thread_id}/fd/{call.integer(0)}").readlink()
                self._note_path(self._found.locked_paths, path)
            case "bind" | "connect":
                self._note_address(call, call.memory(1, call.integer(2)))
            case "sendto":
                self._note_address(call, call.memory(4, call.integer(5)))
            case "shmget" | "semget" | "msgget" | "mq_open":
                self._found.uses_ipc |= call.name == "mq_open" or call.integer(0) != _IPC_PRIVATE
            case "io_uring_setup":
                self._found.incomplete = True
            case _:
                self._note_change(call)

    def _note_open(self, call: Call, place: _Place, flags: int, mode: int) -> None:
        if not flags & seccomp.WRITING or flags & os.O_TMPFILE == os.O_TMPFILE:
            return
        path = _path_of(call, place)
        if flags & os.O_CREAT:
            self._private.note_creation(path, mode if flags & os.O_EXCL else None)
        # A lock by fcntl(2) that excludes others needs a file that is open for writing.
        if flags & os.O_CREAT or path.exists():
            self._note_path(self._found.written_paths, path)

    def _note_change(self, call: Call) -> None:
        written = self._found.written_paths
        if call.name in _MAKING:
            place = _MAKING[call.name]
            if not (path := _path_of(call, place)).exists():
                self._private.note_creation(path, call.integer(place[1] + 1), is_folder=True)
                self._note_path(written, path)
        if call.name in _LINKING:
            self._private.note_creation(path := _path_of(call, _LINKING[call.name]))
            self._note_path(written, path)
        if call.name in _CHANGING and (path := _path_of(call, _CHANGING[call.name])).exists():
            self._note_path(written, path)

    def _note_address(self, call: Call, address: bytes) -> None:
        is_bind, family = call.name == "bind", struct.unpack_from("=H", address)[0]
        listed = self._found.bound_addresses if is_bind else self._found.called_addresses
        if family in (socket.AF_INET, socket.AF_INET6):
            host = ipaddress.ip_address(address[4:8] if family == socket.AF_INET else address[8:24])
            host, port = getattr(host, "ipv4_mapped", None) or host, int.from_bytes(address[2:4])
            is_local = host.is_loopback or host.is_unspecified
            if port == 0 or (port == self._port and (is_bind or is_local)):
                return
            if is_bind or not (port == _DNS_PORT or (is_local and self._has_bound(port))):
                _add(listed, f"port {port}" + ("" if is_local else f" of {host}"))
        elif family == socket.AF_UNIX and address[2:3] == b"\0":
            _add(listed, "@" + os.fsdecode(address[3:].rstrip(b"\0")))
        elif family == socket.AF_UNIX and address[2:]:
            path = _resolved(call, _AT_FDCWD, os.fsdecode(address[2:].partition(b"\0")[0]))
            if is_bind:
                # Binding fails where the path exists.
                self._private.note_creation(path, exclusive_mode=0o777)
            if is_bind or (path.exists() and not str(path).startswith(_NAME_SERVICES)):
                self._note_path(listed, path)

    def _has_bound(self, port: int) -> bool:
        for process in psutil.Process(self._root_pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if any(e.laddr[1] == port for e in process.net_connections() if not e.raddr):
                    return True
        return False

    def _note_program(self, path: Path) -> None:
        if not os.access(path, os.X_OK) or not path.is_file():
            return
        has_mode = path.stat().st_mode & (stat.S_ISUID | stat.S_ISGID)
        if self._has_lost_privileges and (has_mode or "security.capability" in os.listxattr(path)):
            self._found.privileged_program = _text(str(path))
        with path.open("rb") as file:
            # The filter knows only the calls of 64-bit programs.
            self._found.incomplete |= file.read(len(_32_BIT_PROGRAM)) == _32_BIT_PROGRAM

    def _note_path(self, listed: MutableSequence[str], path: Path) -> None:
        if path not in self._private:
            is_inside = path.is_relative_to(self._folder)
            _add(listed, str(path.relative_to(self._folder) if is_inside else path))


def _path_of(call: Call, place: _Place) -> Path:
    descriptor = _AT_FDCWD if place[0] is None else call.integer(place[0])
    return _resolved(call, descriptor, call.text(place[1]))


def _resolved(call: Call, descriptor: int, path: str) -> Path:
    if not path.startswith("/"):
        link = "cwd" if descriptor == _AT_FDCWD else f"fd/{descriptor}"
        path = str(Path(f"/proc/{call.thread_id}/{link}").readlink() / path)
    # Links such as /dev/stdout and /proc/self would lead to the executor's own files.
    return Path(path if is_the_kernels(path) else os.path.realpath(path))


def _add(listed: MutableSequence[str], name: str) -> None:
    if len(listed) < _MAX_LISTED_COUNT and _text(name) not in listed:
        listed.append(_text(name))


def _text(name: str) -> str:
    return os.fsencode(name).decode(errors="replace")
