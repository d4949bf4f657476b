"""Opens GC logs that are plain or gzipped, in a file or a pipe."""

import codecs
import collections
import contextlib
import gzip
import io
import itertools
import os
import re
import stat
import sys
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, cast

from groningen.errors import InputError

STANDARD_INPUT = Path("-")
# Small enough to stay in the CPU's cache between being read and being parsed.
_CHUNK_BYTES = 128 * 1024

_OPENJ9 = re.compile(rb"<verbosegc[ >]|<(?:exclusive-start|gc-start|af type)[ =][^>]*timestamp=")
_OTHER_ARCHIVES = {
    "zip": re.compile(rb"PK\x03\x04"),
    "tar": re.compile(rb".{257}ustar[\x00 ]", re.DOTALL),
    "bzip2": re.compile(rb"BZh[1-9]1AY"),
    "xz": re.compile(rb"\xfd7zXZ\x00"),
    "Zstandard": re.compile(rb"\x28\xb5\x2f\xfd"),
}


class Source:
    """One open log file. `head` holds its first chunk of text, and `chunks` yields every chunk."""

    def __init__(self, path: Path, open_files: contextlib.ExitStack) -> None:
        self.name = "standard input" if path == STANDARD_INPUT else str(path)
        with self._explaining_errors():
            file = sys.stdin.buffer
            if path != STANDARD_INPUT:
                file = open_files.enter_context(path.open("rb"))
            status = os.fstat(file.fileno())
            self.identity = (status.st_dev, status.st_ino)
            self.size = status.st_size if stat.S_ISREG(status.st_mode) else None
            self.modified_seconds = status.st_mtime
            self._path = path
            self._file = file
            self._text = _decode(cast(io.BufferedReader, file))
            self.head = self._text.read(_CHUNK_BYTES)
        self._refuse_other_formats()

    @property
    def is_empty(self) -> bool:
        return len(self.head) < _CHUNK_BYTES and not self.head.strip(codecs.BOM_UTF8 + b" \t\r\n")

    def chunks(self) -> Iterator[tuple[bytes, int]]:
        """Yield each chunk of text, with the number of bytes of the file read so far."""
        piped = 0
        with self._explaining_errors():
            rest = iter(lambda: self._text.read(_CHUNK_BYTES), b"")
            for chunk in itertools.chain([self.head], rest):
                piped += len(chunk)
                yield chunk, piped if self.size is None else self._file.tell()

    def read_tail(self, on_chunk: Callable[[], None]) -> bytes:
        """Return the log's last lines without disturbing `chunks`, or b"" for a long pipe."""
        if len(self.head) < _CHUNK_BYTES:
            return self.head
        if self.size is None or self._path == STANDARD_INPUT:
            return b""
        with self._explaining_errors(), self._path.open("rb") as file:
            text = _decode(file)
            if text is file:
                file.seek(max(0, self.size - _CHUNK_BYTES))
            last_chunks = collections.deque[bytes](maxlen=2)
            while chunk := text.read(_CHUNK_BYTES):
                last_chunks.append(chunk)
                on_chunk()
        return b"".join(last_chunks).partition(b"\n")[2]

    def _refuse_other_formats(self) -> None:
        if _OPENJ9.search(self.head):
            raise InputError(f"{self.name} is an OpenJ9 log. Only HotSpot's GC logs can be read.")
        for name, signature in _OTHER_ARCHIVES.items():
            if signature.match(self.head):
                raise InputError(
                    f"{self.name} is a {name} archive. Unpack it first: only gzip is read as it is."
                )

    @contextlib.contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except (gzip.BadGzipFile, zlib.error, EOFError) as error:
            raise InputError(f"{self.name} is a broken gzip archive: {error}.") from error
        except IsADirectoryError as error:
            raise InputError(f"{self.name} is a folder. Name the log files in it.") from error
        except OSError as error:
            raise InputError(f"Can't read {self.name}: {error.strerror}.") from error


def _decode(file: io.BufferedReader) -> BinaryIO:
    mark = file.peek(2)[:2]
    if mark == b"\x1f\x8b":
        return cast(BinaryIO, gzip.GzipFile(fileobj=file))
    if mark in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        # What `>` writes in Windows PowerShell.
        return cast(BinaryIO, codecs.EncodedFile(file, "utf-8", "utf-16", "replace"))
    return file
