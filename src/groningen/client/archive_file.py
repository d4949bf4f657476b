"""Reads and writes an exported pipeline: a file of records, each preceded by its length."""

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from google.protobuf import proto
from google.protobuf.message import DecodeError

from groningen import disk
from groningen.errors import InputError
from groningen.v1.archive_pb2 import ArchiveRecord


@contextlib.contextmanager
def writing(path: Path) -> Iterator[Callable[[ArchiveRecord], None]]:
    """Yield a function that writes one record. The file appears only once it is complete."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with partial.open("wb") as file:
            yield lambda record: proto.serialize_length_prefixed(record, file)  # type: ignore[arg-type]
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise InputError(f"can't write {path}: {disk.cause_of(error, path.parent)}") from None
    finally:
        partial.unlink(missing_ok=True)


def records_in(path: Path) -> Iterator[ArchiveRecord]:
    """Yield the records in an export file. Raises InputError if it is unreadable or damaged."""
    try:
        with path.open("rb") as file:
            while (record := proto.parse_length_prefixed(ArchiveRecord, file)) is not None:  # type: ignore[arg-type]
                yield record
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror}") from None
    except (DecodeError, ValueError, MemoryError, OverflowError):
        raise InputError(f"{path} is damaged, or is not an exported pipeline") from None
