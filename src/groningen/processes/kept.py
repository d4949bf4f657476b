"""Starts a command under a supervising process (`keeper.py`), and collects how it ended."""

import asyncio
import contextlib
import signal
import socket
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

from groningen.processes import seccomp

KEEPER = Path(__file__).with_name("keeper.py")
TAIL_BYTES = 8192
_DRAIN_SECONDS = 1.0


@dataclass(frozen=True)
class Confinement:
    """The cgroups and CPUs that a command is confined to before it starts."""

    # The command's pid is written to each: a cgroup's cgroup.procs, or a resctrl group's tasks.
    group_files: Sequence[Path] = ()
    # Empty means any CPU.
    cpus: Collection[int] = ()


UNCONFINED = Confinement()


@dataclass(frozen=True)
class Exit:
    """The exit status and resource use of a command, or the reason why it didn't start."""

    status: int = 0
    wall_seconds: float = 0.0
    cpu_seconds: float = 0.0
    system_seconds: float = 0.0
    killed_pids: frozenset[int] = frozenset()
    start_error: str = ""
    confinement_error: str = ""
    keeper_died: bool = False


class Tail:
    """Reads a pipe in the background, and keeps its last lines."""

    def __init__(self, stream: asyncio.StreamReader) -> None:
        # Callers may change these two until the event loop next runs.
        self.byte_count = TAIL_BYTES
        self.listeners: list[Callable[[bytes], object]] = []
        self._data = b""
        self.draining = asyncio.create_task(self._drain(stream))

    async def _drain(self, stream: asyncio.StreamReader) -> None:
        while chunk := await stream.read(1 << 20):
            for listener in self.listeners:
                listener(chunk)
            self._data = (self._data + chunk[-self.byte_count :])[-self.byte_count :]

    @property
    def text(self) -> str:
        was_cut = len(self._data) == self.byte_count
        whole_lines = self._data.partition(b"\n")[2] if was_cut else self._data
        return whole_lines.decode(errors="replace")


class KeptProcess:
    """A command whose whole process tree ends when it exits, on `end`, or when Groningen dies."""

    def __init__(self, keeper: asyncio.subprocess.Process, control: socket.socket) -> None:
        assert keeper.stdout and keeper.stderr
        self._keeper = keeper
        # The descendants of this process are the command's tree.
        self.keeper_pid = keeper.pid
        self._control = control
        self.stdout = Tail(keeper.stdout)
        self.stderr = Tail(keeper.stderr)
        self.exit = asyncio.create_task(self._await_report())

    @classmethod
    async def start(
        cls,
        args: Sequence[str],
        *,
        cwd: str | Path,
        env: Mapping[str, str] | None = None,
        grace_seconds: float = 0,
        stop_signal: int = signal.SIGTERM,
        pass_fds: Sequence[int] = (),
        stdin: int | IO[bytes] = asyncio.subprocess.DEVNULL,
        confinement: Confinement = UNCONFINED,
        listener_socket: socket.socket | None = None,
    ) -> Self:
        """Start the command. To end it, `stop_signal` is sent `grace_seconds` before SIGKILL.

        With a `listener_socket`, it runs under a seccomp filter, whose listener is sent through it.
        """
        call_filter = ""
        if listener_socket:
            call_filter = f"{listener_socket.fileno()} {seccomp.installation()}"
            pass_fds = (*pass_fds, listener_socket.fileno())
        ours, theirs = socket.socketpair()
        with theirs:
            try:
                keeper = await asyncio.create_subprocess_exec(
                    *(sys.executable, "-I", "-S", KEEPER, str(theirs.fileno())),
                    *(str(grace_seconds), str(int(stop_signal))),
                    "\n".join(map(str, confinement.cpus)),
                    "\n".join(map(str, confinement.group_files)),
                    call_filter,
                    *args,
                    cwd=cwd,
                    env=env,
                    stdin=stdin,
                    stdout=asyncio.subprocess.PIPE,
                    stderr=asyncio.subprocess.PIPE,
                    pass_fds=(theirs.fileno(), *pass_fds),
                    start_new_session=True,
                )
            except BaseException:
                ours.close()
                raise
        ours.setblocking(False)
        return cls(keeper, ours)

    def request_end(self, *, urgently: bool = False) -> None:
        """Ask for the command to end, without waiting. `urgently` shortens its grace period."""
        with contextlib.suppress(OSError):
            if urgently:
                self._control.send(b"!")
            self._control.shutdown(socket.SHUT_WR)

    async def end(self) -> Exit:
        """End the process tree if it is still running, and wait until it is gone."""
        self.request_end()
        return await asyncio.shield(self.exit)

    async def _await_report(self) -> Exit:
        report = b""
        # The connection is reset if the keeper exits with a byte unread.
        with self._control, contextlib.suppress(ConnectionResetError):
            while chunk := await asyncio.get_running_loop().sock_recv(self._control, 4096):
                report += chunk
        # The wait is bounded: if the keeper was killed, a stray descendant may hold the pipes open.
        ended = asyncio.create_task(self._keeper.wait())
        waits = [self.stdout.draining, self.stderr.draining, ended]
        await asyncio.wait(waits, timeout=_DRAIN_SECONDS)
        kind, _, rest = report.decode().partition("\n")[0].partition(" ")
        if kind == "error":
            return Exit(status=127, start_error=rest)
        if kind == "unconfined":
            return Exit(status=127, confinement_error=rest)
        if kind != "exit":
            return Exit(keeper_died=True)
        status, *fields = rest.split()
        wall, user, system = map(float, fields[:3])
        killed = frozenset(map(int, fields[3:]))
        return Exit(int(status), wall, user + system, system, killed)
