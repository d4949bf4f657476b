"""A small file system of our own, which can be filled. Mounting it needs root."""

import asyncio
import contextlib
import subprocess


@contextlib.contextmanager
def mounted_disk(folder, size):
    folder.mkdir()
    command = ["mount", "--types", "tmpfs", "--options", f"size={size}", "small", folder]
    subprocess.run(command, check=True)
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk):
    """Take all the room that is left, and return the file that holds it."""
    filler = disk / "filler"
    with filler.open("ab", buffering=0) as file, contextlib.suppress(OSError):
        while file.write(bytes(1 << 20)):
            pass
    return filler


async def keep_full(disk, seconds):
    """Fill the disk for that long, and take whatever room the others free meanwhile."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while True:
                filler = fill(disk)
                await asyncio.sleep(0.05)
    filler.unlink()
