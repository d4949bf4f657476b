import contextlib
import ctypes
import errno
import mmap
import os
import platform
from collections.abc import Callable, Collection, Mapping
from typing import Any, cast

from groningen.allocation import Allocations, Platform, TaskData
from groningen.services.executor.isolation.cgroup import Cgroup
from groningen.services.executor.isolation.resctrl import Resctrl

_TOLERANCE = 0.05
# These aren't a cgroup's settings.
_ELSEWHERE = ("rdt", "migrate_pages")

# The C library has no wrapper for migrate_pages(2).
_SYSCALL_NUMBERS = {"x86_64": 256, "aarch64": 238, "riscv64": 238, "ppc64le": 258}
_WORD_BITS = 8 * ctypes.sizeof(ctypes.c_ulong)


def apply_round(
    asked: Mapping[str, Allocations],
    platform: Platform,
    tasks: Mapping[str, TaskData],
    cgroups: Mapping[str, Cgroup],
    resctrl: Resctrl | None,
) -> None:
    """Write the requested allocations. On a ValueError or OSError, undo them all and raise it."""
    rdt = {task_id: each["rdt"] for task_id, each in asked.items() if "rdt" in each}
    layout = resctrl.plan(rdt) if resctrl and rdt else None

    def threads_of(task_id: str) -> list[int]:
        return cgroups[task_id].thread_ids()

    with contextlib.ExitStack() as undo:
        for task_id, each in asked.items():
            old, new = _differences(tasks[task_id].allocations, each, platform)
            undo.callback(_if_possible, cgroups[task_id].write, old)
            cgroups[task_id].write(new)
        if resctrl and layout:
            undo.callback(_if_possible, resctrl.apply, resctrl.layout(), threads_of)
            resctrl.apply(layout, threads_of)
        for task_id, each in asked.items():
            if "migrate_pages" in each:
                migrate_pages(cgroups[task_id].pids(), platform.nodes, each["migrate_pages"])
        undo.pop_all()


def _differences(
    current: Mapping[str, Any], asked: Mapping[str, Any], platform: Platform
) -> tuple[Allocations, Allocations]:
    """Return the old and the new values of the cgroup settings that would change."""
    new = {
        key: value
        for key, value in asked.items()
        if key not in _ELSEWHERE and not _is_same(key, current[key], value, platform)
    }
    return cast(Allocations, {key: current[key] for key in new}), cast(Allocations, new)


def _is_same(key: str, old: Any, new: Any, platform: Platform) -> bool:
    if key == "cpu_quota" and 1 not in (old, new):
        # Compare in CPUs: as a share of a large host, the tolerance would hide several.
        return bool(abs(new - old) * platform.cpu_count < _TOLERANCE)
    if key == "cpu_shares":
        return bool(abs(new - old) < _TOLERANCE)
    if key == "memory_limit" and old and new:
        return bool(old // mmap.PAGESIZE == new // mmap.PAGESIZE)
    return bool(old == new)


def _if_possible(step: Callable[..., None], *args: object) -> None:
    with contextlib.suppress(OSError):
        step(*args)


def migrate_pages(pids: Collection[int], nodes: Collection[int], target: int) -> None:
    """Move the processes' memory from `nodes` to the `target` node. Blocks; raises OSError."""
    if (number := _SYSCALL_NUMBERS.get(platform.machine())) is None:
        raise OSError(errno.ENOSYS, f"migrate_pages isn't supported on {platform.machine()}")
    word_count = max(nodes) // _WORD_BITS + 1
    syscall = ctypes.CDLL(None, use_errno=True).syscall
    masks = [_mask(each, word_count) for each in (nodes, [target])]
    # The kernel reads one bit fewer than it is told.
    bit_count = ctypes.c_ulong(word_count * _WORD_BITS + 1)
    for pid in pids:
        failed = syscall(ctypes.c_long(number), ctypes.c_long(pid), bit_count, *masks) < 0
        if failed and (code := ctypes.get_errno()) != errno.ESRCH:
            raise OSError(code, f"can't migrate pages to node {target}: {os.strerror(code)}")


def _mask(nodes: Collection[int], word_count: int) -> "ctypes.Array[ctypes.c_ulong]":
    words = (ctypes.c_ulong * word_count)()
    for node in nodes:
        words[node // _WORD_BITS] |= 1 << node % _WORD_BITS
    return words
