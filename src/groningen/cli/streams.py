"""Guards against standard streams that are closed, full, or a pipe with no reader."""

import io
import os
import sys
from pathlib import Path
from typing import Any, TextIO

from groningen import disk
from groningen.errors import GroningenError


class ReaderGoneError(GroningenError):
    """Raised when stdout is a pipe with no reader, as after `| head`. No message is printed."""


class _Output(io.FileIO):
    """A standard output that raises its first write error, and then discards all writes."""

    has_failed = False

    def write(self, data: Any) -> int:
        try:
            return len(data) if self.has_failed else super().write(data)
        except OSError as error:
            self.has_failed = True
            if isinstance(error, BrokenPipeError):
                raise ReaderGoneError from None
            cause = disk.cause_of(error, Path(f"/proc/self/fd/{self.fileno()}"))
            raise GroningenError(f"can't write to the standard output: {cause}") from None


class _Diagnostics(io.FileIO):
    """A standard error that discards what can't be written, so that the work goes on."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


def guard_streams() -> None:
    """Make write errors on stdout raise GroningenError, and ignore those on stderr."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            # Reserve the descriptor, so that no file opened later gets it. Writes still fail.
            os.dup2(os.open(os.devnull, os.O_RDONLY), number)
            setattr(sys, name, open(number, "w" if number else "r", closefd=False))  # noqa: SIM115
    sys.stdout = _text(_Output(1, "w", closefd=False), sys.stdout)
    sys.stderr = _text(_Diagnostics(2, "w", closefd=False), sys.stderr)


def _text(raw: io.FileIO, old: TextIO) -> TextIO:
    is_unbuffered = bool(old.line_buffering or getattr(old, "write_through", False))
    # A verdict has arrows, which not every locale can write.
    return io.TextIOWrapper(
        io.BufferedWriter(raw), old.encoding, "backslashreplace", line_buffering=is_unbuffered
    )
