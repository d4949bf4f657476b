"""Creates tasks' cgroups beneath this process's own, so that the outer limits still apply."""

import contextlib
import errno
import itertools
import os
from pathlib import Path

from groningen.allocation import Platform
from groningen.errors import InputError
from groningen.processes.tree import descendants
from groningen.services.executor.isolation import kernel_files
from groningen.services.executor.isolation.cgroup import Cgroup, CgroupV1, CgroupV2
from groningen.services.executor.isolation.topology import UNIFIED, V1_CONTROLLERS, own_cgroups

_V1_REMEDY = "Run it as root, where /sys/fs/cgroup is writable."
_V2_REMEDY = (
    "Give it a cgroup of its own: systemd-run --user --scope -p Delegate=yes groningen ... "
    "(as root, without --user, which before systemd 252 gives no cpu controller), or Delegate=yes "
    "in its unit."
)
_serial_numbers = itertools.count(1)

_NEEDED = {"cpu", "memory"}
_WANTED = _NEEDED | {"cpuset"}


class Hierarchy:
    def __init__(self, root: Path, platform: Platform) -> None:
        self._platform = platform
        self._parents = own_cgroups(root)
        self._is_v1 = self._parents.keys() >= set(V1_CONTROLLERS)
        self._delegation: contextlib.ExitStack | None = None
        for parent in self._parents.values():
            kernel_files.remove_abandoned(parent)
        if not self._is_v1:
            self._parents = {name: path for name, path in self._parents.items() if name == UNIFIED}
        elif UNIFIED in self._parents and not os.access(self._parents[UNIFIED], os.W_OK):
            # Under v1 the unified hierarchy only supplies pressure figures, so do without it.
            del self._parents[UNIFIED]

    def create(self, cpu_count: float = 0, memory_bytes: int = 0) -> Cgroup:
        """Create a cgroup with these limits, where 0 means none. Raises InputError if it can't."""
        name = kernel_files.group_name(next(_serial_numbers))
        folders = {controller: parent / name for controller, parent in self._parents.items()}
        cgroup = (CgroupV1 if self._is_v1 else CgroupV2)(folders, self._platform)
        with contextlib.ExitStack() as undo:
            undo.callback(cgroup.remove)
            try:
                self._prepare()
                cgroup.create()
            except OSError as error:
                remedy = _V1_REMEDY if self._is_v1 else _V2_REMEDY
                raise InputError(
                    "holding trials to CPUs and memory needs the privilege to create cgroups, "
                    f"which the executor lacks: {error.strerror}. {remedy}"
                ) from None
            try:
                if cpu_count:
                    cgroup.write({"cpu_quota": cpu_count / self._platform.cpu_count})
                if memory_bytes:
                    cgroup.write({"memory_limit": memory_bytes})
            except OSError as error:
                raise InputError(f"the executor can't give that size: {error.strerror}") from None
            undo.pop_all()
        return cgroup

    def close(self) -> None:
        if self._delegation:
            with contextlib.suppress(OSError):
                self._delegation.close()
            self._delegation = None

    def _prepare(self) -> None:
        if not self._parents:
            raise OSError(errno.ENOENT, "no cgroup file system with its controllers is mounted")
        if not (self._is_v1 or self._delegation):
            self._delegation = _enable_controllers(self._parents[UNIFIED])


def _enable_controllers(own: Path) -> contextlib.ExitStack:
    """Enable the CPU and memory controllers for child cgroups. Closing the result undoes that.

    A cgroup that passes controllers down can't hold processes, so ours move to a leaf. This is done
    only if the cgroup holds no other processes, as a delegated one doesn't. Raises OSError.
    """
    control, leaf = own / "cgroup.subtree_control", own / kernel_files.group_name("executor")
    if set(kernel_files.read(control).split()) >= _NEEDED:
        return contextlib.ExitStack()
    offered = _WANTED.intersection(kernel_files.read(own / "cgroup.controllers").split())
    if missing := _NEEDED - offered:
        raise OSError(errno.ENOTSUP, f"{own} has no {min(missing)} controller")
    members = set(kernel_files.numbers(own / "cgroup.procs"))
    if others := members - {os.getpid(), *descendants(os.getpid())}:
        raise OSError(errno.EBUSY, f"{own} also holds other processes, such as {min(others)}")
    with contextlib.ExitStack() as undo:
        kernel_files.make_group(leaf)
        undo.callback(kernel_files.remove_group, leaf)
        undo.callback(_move_all, leaf, own)
        _move_all(own, leaf)
        kernel_files.write(control, " ".join(f"+{name}" for name in sorted(offered)))
        undo.callback(kernel_files.write, control, " ".join(f"-{name}" for name in sorted(offered)))
        return undo.pop_all()


def _move_all(source: Path, target: Path) -> None:
    # The second pass catches a process that was forked during the first.
    for _ in range(2):
        for pid in kernel_files.numbers(source / "cgroup.procs"):
            with contextlib.suppress(ProcessLookupError):
                kernel_files.write(target / "cgroup.procs", pid)
