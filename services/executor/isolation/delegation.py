import contextlib
import errno
import os
from pathlib import Path

from groningen.processes.tree import descendants
from groningen.services.executor.isolation import kernel_files
from groningen.services.executor.isolation.ownership import group_name

_NEEDED = {"cpu", "memory"}
_WANTED = _NEEDED | {"cpuset"}


def enable_controllers(own: Path) -> contextlib.ExitStack:
    """Enable the CPU and memory controllers for child cgroups. Closing the result undoes that.

    A cgroup that passes controllers down can't hold processes, so ours move to a leaf. This is done
    only if the cgroup holds no other processes, as a delegated one doesn't. Raises OSError.
    """
    control, leaf = own / "cgroup.subtree_control", own / group_name("executor")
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
