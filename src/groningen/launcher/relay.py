import contextlib
import os
import re
import select
import threading
import time

# Neither pattern captures an exception's message, which may hold a secret.
_UNCAUGHT = re.compile(rb'Exception in thread "([^"\n]{0,500})" ([\w.$]{1,200})(?=[:\r\n])')
OUT_OF_DIRECT_MEMORY = re.compile(
    rb"(?:OutOfMemoryError: (?:Cannot reserve \d{1,20} bytes of direct|Direct) buffer memory"
    rb"|OutOfDirectMemoryError)"
)
# Other thread names are hidden, since they may contain a request's URL.
_PLAIN_THREAD_NAME = re.compile(rb"[\w .#-]{1,60}")
_MAX_EXCEPTION_COUNT = 20
_PIPE_BYTES = 1 << 16
# Reads overlap by more than the longest match, since a match may be split between two.
_OVERLAP_BYTES = 1 << 10
_NOTICE_SECONDS = 1
_STDOUT, _STDERR = 1, 2


class Relay:
    """Copies one command's output to the launcher's own standard output and error, and scans it.

    A terminal isn't intercepted. Streams that shared a file share a pipe, to keep their order.
    """

    def __init__(self, earlier: "Relay | None") -> None:
        """Create the pipes. Any output that the `earlier` relay still holds is forwarded first."""
        # Keyed by the exception's class.
        self.uncaught_exceptions: dict[str, str] = {}
        self.direct_memory_error = ""
        # The write end of the pipe that replaces each of the command's descriptors.
        self._write_ends: dict[int, int] = {}
        self._threads: dict[int, threading.Thread] = {}
        pipe_of_file: dict[tuple[int, int], int] = {}
        for stream, file in _open_streams().items():
            if file not in pipe_of_file:
                read_end, pipe_of_file[file] = os.pipe()
                ahead = earlier._threads.get(stream) if earlier else None
                self._threads[stream] = threading.Thread(
                    target=self._copy, args=(read_end, stream, ahead), daemon=True
                )
            self._write_ends[stream] = pipe_of_file[file]

    def redirect(self) -> None:
        """Connect standard output and error to the pipes. Call this in the forked child."""
        for stream, write_end in self._write_ends.items():
            os.dup2(write_end, stream)

    def start(self) -> None:
        """Start copying the output. Call this in the parent, after the fork."""
        for write_end in set(self._write_ends.values()):
            os.close(write_end)
        for thread in self._threads.values():
            thread.start()

    def drain(self, seconds: float) -> bool:
        """Wait for the remaining output to be forwarded, and return whether it was in time."""
        deadline = time.monotonic() + seconds
        for thread in self._threads.values():
            thread.join(max(0, deadline - time.monotonic()))
        return not any(thread.is_alive() for thread in self._threads.values())

    def _copy(self, read_end: int, stream: int, ahead: threading.Thread | None) -> None:
        if ahead:
            ahead.join()
        recent = b""
        while data := os.read(read_end, _PIPE_BYTES):
            recent = recent[-_OVERLAP_BYTES:] + data
            self._scan(recent)
            _write(stream, data)
        os.close(read_end)

    def _scan(self, output: bytes) -> None:
        for thread, name in _UNCAUGHT.findall(output):
            if len(self.uncaught_exceptions) < _MAX_EXCEPTION_COUNT:
                shown = thread if _PLAIN_THREAD_NAME.fullmatch(thread) else b"..."
                line = b'Exception in thread "%s" %s' % (shown, name)
                self.uncaught_exceptions.setdefault(name.decode(), line.decode())
        if not self.direct_memory_error and (match := OUT_OF_DIRECT_MEMORY.search(output)):
            self.direct_memory_error = match[0].decode()


def print_notice(text: str) -> None:
    """Print a message to standard error, waiting at most a second for a stalled reader."""
    line = os.fsencode(f"groningen launch: {text}\n")
    writer = threading.Thread(target=_write, args=(_STDERR, line), daemon=True)
    writer.start()
    writer.join(_NOTICE_SECONDS)


def _open_streams() -> dict[int, tuple[int, int]]:
    """Return the device and inode of each output stream that is open and isn't a terminal."""
    streams = {}
    for stream in (_STDOUT, _STDERR):
        with contextlib.suppress(OSError):
            file = os.fstat(stream)
            if not os.isatty(stream):
                streams[stream] = (file.st_dev, file.st_ino)
    return streams


def _write(stream: int, data: bytes) -> None:
    """Write all the data, but drop the rest on any OSError, such as a full disk, as a JVM does."""
    with contextlib.suppress(OSError):
        while data:
            try:
                data = data[os.write(stream, data) :]
            except BlockingIOError:
                select.select([], [stream], [])
