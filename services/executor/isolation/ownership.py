"""Names cgroups and resctrl groups after this process, so that abandoned ones can be removed."""

import contextlib
import os
import re
from pathlib import Path

from groningen.processes.tree import start_ticks
from groningen.services.executor.isolation import kernel_files

_NAME = re.compile(r"groningen-(\d+)-(\d+)-.+")


def group_name(suffix: object) -> str:
    return f"groningen-{os.getpid()}-{start_ticks(os.getpid())}-{suffix}"


def remove_abandoned(parent: Path) -> None:
    for path in parent.glob("groningen-*"):
        match = _NAME.fullmatch(path.name)
        if match and not 0 < int(match[2]) == start_ticks(int(match[1])):
            with contextlib.suppress(OSError):
                kernel_files.remove_group(path)
