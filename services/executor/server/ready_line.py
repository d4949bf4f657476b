"""Counts the lines in which a server says that it is ready."""

import contextlib
import os
import re
from collections.abc import Callable
from pathlib import Path

from groningen.v1.config_pb2 import Readiness

_MAX_LINE_BYTES = 16 << 10
_MAX_READ_BYTES = 4 << 20


class ReadyLine:
    def __init__(self, ready: Readiness, cwd: str) -> None:
        """Prepare to count. Call this before the server starts, as earlier lines are skipped."""
        self._pattern = re.compile(ready.log_line)
        self._path = Path(cwd, ready.log_file) if ready.log_line and ready.log_file else None
        self._count = 0
        # Which log file is being read, and how far. Another reader may continue from there.
        self.inode = self.offset = 0
        self._feed = self._line_reader()
        if self._path:
            with contextlib.suppress(OSError):
                self.inode, self.offset = self._path.stat().st_ino, self._path.stat().st_size

    def listener(self) -> Callable[[bytes], None]:
        """Return a callback that counts matching lines in one of the server's output streams."""
        is_wanted = self._pattern.pattern and not self._path
        return self._line_reader() if is_wanted else lambda chunk: None

    def count(self) -> int:
        if self._path:
            with contextlib.suppress(OSError), self._path.open("rb") as file:
                now = os.fstat(file.fileno())
                is_rotated = now.st_ino != self.inode or now.st_size < self.offset
                file.seek(0 if is_rotated else self.offset)
                self._feed(file.read(_MAX_READ_BYTES))
                self.inode, self.offset = now.st_ino, file.tell()
        return self._count

    def _line_reader(self) -> Callable[[bytes], None]:
        unfinished = b""

        def feed(chunk: bytes) -> None:
            nonlocal unfinished
            *lines, rest = (unfinished + chunk).split(b"\n")
            unfinished = rest[-_MAX_LINE_BYTES:]
            texts = (line.decode(errors="replace").rstrip() for line in lines)
            self._count += sum(bool(self._pattern.search(text)) for text in texts)

        return feed
