"""Saves what is piped or redirected into Groningen, so that each run of a command can read it."""

import asyncio
import hashlib
import os
import stat
import tempfile
from pathlib import Path

from groningen import disk
from groningen.errors import InputError
from groningen.quantities import size

MAX_BYTES = 1 << 30
# How long to wait for the first byte, and for each later one.
FIRST_WAIT_SECONDS = 1
MAX_SILENCE_SECONDS = 30
_DESCRIPTOR = 0
_REMEDY = "Save it to a file and name that with --stdin, or give --stdin /dev/null."


class StandardInput:
    def __init__(self) -> None:
        try:
            mode = os.fstat(_DESCRIPTOR).st_mode
        except OSError:
            mode = 0
        self._is_file = stat.S_ISREG(mode)
        # Input from a terminal isn't saved.
        self.is_open = self._is_file or stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)
        self._first_chunk = b""

    async def has_data(self, seconds: float | None) -> bool:
        """Return whether any input arrives within `seconds`. None waits until input or its end."""
        if self.is_open and not self._first_chunk:
            try:
                self._first_chunk = await asyncio.wait_for(self._read(), seconds)
            except TimeoutError:
                return False
            self.is_open = bool(self._first_chunk)
        return bool(self._first_chunk)

    async def keep(self, folder: Path) -> Path:
        """Save all input to a file in `folder`, named by its hash, and return the path."""
        if self._is_file:
            _check_size(os.fstat(_DESCRIPTOR).st_size)
        checksum, chunk = hashlib.sha256(), self._first_chunk
        try:
            with tempfile.NamedTemporaryFile(dir=folder) as file:
                while chunk:
                    _check_size(file.tell() + len(chunk))
                    checksum.update(chunk)
                    file.write(chunk)
                    chunk = await asyncio.wait_for(self._read(), MAX_SILENCE_SECONDS)
                file.flush()
                if not (path := folder / checksum.hexdigest()[:16]).exists():
                    path.hardlink_to(file.name)
        except TimeoutError:
            raise InputError(
                f"the standard input has sent nothing more for {MAX_SILENCE_SECONDS} s, but hasn't "
                f"ended. {_REMEDY}"
            ) from None
        except OSError as error:
            raise InputError(
                f"the standard input can't be kept: {disk.cause_of(error, folder)}"
            ) from None
        self.is_open = False
        return path

    async def _read(self) -> bytes:
        if not self._is_file:
            loop, readable = asyncio.get_running_loop(), asyncio.Event()
            loop.add_reader(_DESCRIPTOR, readable.set)
            try:
                await readable.wait()
            finally:
                loop.remove_reader(_DESCRIPTOR)
        return os.read(_DESCRIPTOR, 1 << 20)


def _check_size(byte_count: int) -> None:
    if byte_count > MAX_BYTES:
        raise InputError(f"the standard input has more than {size(MAX_BYTES)}. {_REMEDY}")
