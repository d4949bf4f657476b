"""Repairs the embedded Redis server's append-only file after a crash has left it incomplete."""

import re
import shutil
import subprocess
import time
from pathlib import Path

_TRIAL_KEY = re.compile(rb"groningen:trial:([\w-]+):([0-9]+)\r")
_PIPELINE_KEY = re.compile(rb"groningen:(?:pipeline|plans|group|events):([\w-]+)[:\r]")
_MAX_NAME_COUNT = 10


def repair_file(folder: Path, program: str) -> str:
    """Truncate the newest append-only file after its last complete change, keeping a copy.

    Return a description of what was lost, or "" if the damage is elsewhere. Raises OSError if no
    copy can be made.
    """
    manifest = folder / "appendonlydir" / "appendonly.aof.manifest"
    if not (names := re.findall(r"^file (\S+) .*type i", manifest.read_text(), re.MULTILINE)):
        return ""
    torn = manifest.with_name(names[-1])
    copy, size = folder / f"damaged-{time.time_ns()}-{torn.name}", torn.stat().st_size
    try:
        shutil.copy(torn, copy)
        # Under this name, the server's program is its own checker.
        command = ["redis-check-aof", "--fix", str(manifest)]
        subprocess.run(command, executable=program, input=b"y\n", capture_output=True)
    finally:
        if (kept_bytes := torn.stat().st_size) == size:
            copy.unlink(missing_ok=True)
    if kept_bytes == size:
        return ""
    with copy.open("rb") as file:
        file.seek(kept_bytes)
        lost = _changes_in(file.read())
    return (
        f"the store's file was damaged, and is mended: its last {size - kept_bytes:,} bytes are "
        f"lost, with {lost}. The damaged file is kept as {copy}"
    )


def _changes_in(data: bytes) -> str:
    names = [f"pipeline {each.decode()}" for each in _PIPELINE_KEY.findall(data)]
    names += [f"trial {n.decode()} of {each.decode()}" for each, n in _TRIAL_KEY.findall(data)]
    if not (names := list(dict.fromkeys(names))):
        return "no change to a pipeline that can be made out"
    more = len(names) - _MAX_NAME_COUNT
    return f"changes to {', '.join(names[:_MAX_NAME_COUNT])}" + f" and {more} more" * (more > 0)
