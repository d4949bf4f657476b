import errno
import os
from pathlib import Path

# The C library's messages for ENOSPC and EDQUOT, which the JVM and Redis repeat.
DISK_FULL_MESSAGES = ("No space left on device", "Disk quota exceeded")
_MIN_FREE_BYTES = 256 << 10


def is_full(folder: Path) -> bool:
    """Return whether the folder's disk has almost no free space, or no inodes, for this user."""
    try:
        disk = os.statvfs(folder)
    except OSError:
        return False
    if disk.f_flag & os.ST_RDONLY or not disk.f_blocks:
        return False
    free_bytes = disk.f_frsize * (disk.f_bavail if os.geteuid() else disk.f_bfree)
    return free_bytes < _MIN_FREE_BYTES or (disk.f_files > 0 and disk.f_favail == 0)


def full_disk(folder: Path) -> str:
    return f"the disk of {folder.resolve()} is full"


def is_disk_full_error(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


def cause_of(error: OSError, folder: Path | None = None) -> str:
    """Return why a write failed. If the disk is full, name the error's folder, or else `folder`."""
    if not is_disk_full_error(error):
        return error.strerror or str(error)
    if isinstance(error.filename, str | Path):
        folder = Path(error.filename).parent
    return full_disk(folder) if folder else "the disk is full"
