"""Recognises a full disk, and names it."""

import errno
import os
from pathlib import Path

# What the C library says of ENOSPC and EDQUOT, and so do the JVM and Redis.
NO_ROOM_WORDS = ("No space left on device", "Disk quota exceeded")
_MIN_FREE_BYTES = 256 << 10


def is_full(folder: Path) -> bool:
    """Tell whether the folder's disk has hardly any room or inodes left for this user."""
    try:
        disk = os.statvfs(folder)
    except OSError:
        return False
    if disk.f_flag & os.ST_RDONLY or not disk.f_blocks:
        return False
    free_bytes = disk.f_frsize * (disk.f_bavail if os.geteuid() else disk.f_bfree)
    return free_bytes < _MIN_FREE_BYTES or (disk.f_files > 0 and disk.f_favail == 0)


def full_disk(folder: Path) -> str:
    """Return the words that name the folder's disk as full."""
    return f"the disk of {folder.resolve()} is full"


def lacks_room(error: OSError) -> bool:
    """Tell whether the error comes of a full disk or a spent quota."""
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


def cause_of(error: OSError, folder: Path | None = None) -> str:
    """Return why a write in the folder failed. The error's own file has the better claim."""
    if not lacks_room(error):
        return error.strerror or str(error)
    if isinstance(error.filename, str | Path):
        folder = Path(error.filename).parent
    return full_disk(folder) if folder else "the disk is full"
