"""Keeps one subject's restart permits as files, which both executors and launchers can see.

There is no lock that a dead or frozen process could hold. A process that wants a restart writes its
permit first and reads the others' afterwards, so of two that try at once at least one steps back.
"""

import contextlib
import secrets
import time
from pathlib import Path

from google.protobuf.message import DecodeError

from groningen.launcher.files import SubjectFiles, read_file
from groningen.processes.tree import start_ticks
from groningen.v1.launch_pb2 import RestartPermit


class PermitFiles:
    def __init__(self, files: SubjectFiles) -> None:
        self._files = files
        self._own: tuple[Path, RestartPermit] | None = None

    @property
    def is_held(self) -> bool:
        """Return whether this process has a permit."""
        return self._own is not None

    def take(self, permit: RestartPermit) -> bool:
        """Replace this process's permit with a new one, and return whether its file was written."""
        earlier, self._own = self._own, (self._path(secrets.token_hex(4)), permit)
        is_written = self._write()
        if earlier:
            _remove(earlier[0])
        return is_written

    def note_command(self, pid: int) -> None:
        """Record the restart command's pid in the permit, as it may outlive this process."""
        if self._own:
            self._own[1].command_pid, self._own[1].command_start_ticks = pid, start_ticks(pid)
            self._write()

    def give_back(self) -> None:
        if self._own:
            _remove(self._own[0])
        self._own = None

    def of_others(self) -> dict[Path, RestartPermit]:
        """Return the permits of other processes that haven't expired."""
        now = time.time()
        return {path: each for path, each in self._read().items() if now < each.expire_unix_seconds}

    def has_stray_command(self) -> bool:
        """Return whether another process's restart command still runs, even past its permit."""
        return any(map(is_command_running, self._read().values()))

    def remove_finished(self, healthy_start_id: str) -> None:
        """Remove other processes' permits that have expired, or whose restart has succeeded."""
        for path, permit in self._read().items():
            is_over = permit.start_id != healthy_start_id
            has_expired = permit.expire_unix_seconds < time.time()
            if (is_over or has_expired) and not is_command_running(permit):
                _remove(path)

    def _path(self, name: str) -> Path:
        return Path(f"{self._files.settings}.permit-{name}")

    def _write(self) -> bool:
        assert self._own is not None
        try:
            self._files.write(self._own[0], self._own[1].SerializeToString())
        except OSError:
            return False
        return True

    def _read(self) -> dict[Path, RestartPermit]:
        found = {}
        for path in self._files.settings.parent.glob(self._path("*").name):
            if not (self._own and path == self._own[0]):
                with contextlib.suppress(OSError, DecodeError):
                    found[path] = RestartPermit.FromString(read_file(path))
        return found


def is_command_running(permit: RestartPermit) -> bool:
    return 0 < permit.command_start_ticks == start_ticks(permit.command_pid)


def _remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()
