"""Passes a command's output on unchanged, and notes the failures that it reports."""

import contextlib
import os
import re
import select
import threading
import time

# Neither takes an exception's message, which may hold a secret.
_UNCAUGHT = re.compile(rb'Exception in thread "([^"\n]{0,500})" ([\w.$]{1,200})(?=[:\r\n])')
OUT_OF_DIRECT_MEMORY = re.compile(
    rb"(?:OutOfMemoryError: (?:Cannot reserve \d{1,20} bytes of direct|Direct) buffer memory"
    rb"|OutOfDirectMemoryError)"
)
# Another may be a request's address.
_PLAIN_THREAD_NAME = re.compile(rb"[\w .#-]{1,60}")
_MAX_EXCEPTION_COUNT = 20
_PIPE_BYTES = 1 << 16
# Longer than any match, which two reads may split.
_OVERLAP_BYTES = 1 << 10
_SAYING_SECONDS = 1
_STDOUT, _STDERR = 1, 2


class Relay:
    """Stands between one command and the launcher's own standard output and error.

    A terminal is left to the command. Streams that shared a file share a pipe, to keep their order.
    """

    def __init__(self, earlier: "Relay | None") -> None:
        """What an `earlier` command's relay still holds is passed on first."""
        # By class.
        self.uncaught_exceptions: dict[str, str] = {}
        self.direct_memory_error = ""
        # By the command's descriptor: the pipe that takes its place.
        self._inlets: dict[int, int] = {}
        self._threads: dict[int, threading.Thread] = {}
        inlet_of_file: dict[tuple[int, int], int] = {}
        for stream, file in _open_streams().items():
            if file not in inlet_of_file:
                outlet, inlet_of_file[file] = os.pipe()
                ahead = earlier._threads.get(stream) if earlier else None
                self._threads[stream] = threading.Thread(
                    target=self._copy, args=(outlet, stream, ahead), daemon=True
                )
            self._inlets[stream] = inlet_of_file[file]

    def redirect(self) -> None:
        """Make the pipes the standard streams of the forked child that calls this."""
        for stream, inlet in self._inlets.items():
            os.dup2(inlet, stream)

    def start(self) -> None:
        """Begin to copy, once the child has been forked."""
        for inlet in set(self._inlets.values()):
            os.close(inlet)
        for thread in self._threads.values():
            thread.start()

    def drain(self, seconds: float) -> bool:
        """Wait for an ended command's last output to be passed on, and tell whether it has been."""
        deadline = time.monotonic() + seconds
        for thread in self._threads.values():
            thread.join(max(0, deadline - time.monotonic()))
        return not any(thread.is_alive() for thread in self._threads.values())

    def _copy(self, outlet: int, stream: int, ahead: threading.Thread | None) -> None:
        if ahead:
            ahead.join()
        recent = b""
        while data := os.read(outlet, _PIPE_BYTES):
            recent = recent[-_OVERLAP_BYTES:] + data
            self._scan(recent)
            _write(stream, data)
        os.close(outlet)

    def _scan(self, output: bytes) -> None:
        for thread, name in _UNCAUGHT.findall(output):
            if len(self.uncaught_exceptions) < _MAX_EXCEPTION_COUNT:
                shown = thread if _PLAIN_THREAD_NAME.fullmatch(thread) else b"..."
                line = b'Exception in thread "%s" %s' % (shown, name)
                self.uncaught_exceptions.setdefault(name.decode(), line.decode())
        if not self.direct_memory_error and (match := OUT_OF_DIRECT_MEMORY.search(output)):
            self.direct_memory_error = match[0].decode()


def say(text: str) -> None:
    """Write a line of the launcher's own, but don't wait long for a reader that has stalled."""
    line = os.fsencode(f"groningen launch: {text}\n")
    writer = threading.Thread(target=_write, args=(_STDERR, line), daemon=True)
    writer.start()
    writer.join(_SAYING_SECONDS)


def _open_streams() -> dict[int, tuple[int, int]]:
    """Return the device and inode of each output stream that is open and no terminal."""
    streams = {}
    for stream in (_STDOUT, _STDERR):
        with contextlib.suppress(OSError):
            file = os.fstat(stream)
            if not os.isatty(stream):
                streams[stream] = (file.st_dev, file.st_ino)
    return streams


def _write(stream: int, data: bytes) -> None:
    """Write it all, or drop it if the disk is full or the reader has gone, as a JVM would."""
    with contextlib.suppress(OSError):
        while data:
            try:
                data = data[os.write(stream, data) :]
            except BlockingIOError:
                select.select([], [stream], [])
