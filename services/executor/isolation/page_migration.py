import ctypes
import errno
import os
import platform
from collections.abc import Collection

# The C library has no wrapper for migrate_pages(2).
_SYSCALL_NUMBERS = {"x86_64": 256, "aarch64": 238, "riscv64": 238, "ppc64le": 258}
_WORD_BITS = 8 * ctypes.sizeof(ctypes.c_ulong)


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
