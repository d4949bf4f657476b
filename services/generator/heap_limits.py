"""How large a heap may be tried on a host."""

from dataclasses import dataclass

from groningen.jvm.sizes import MIB
from groningen.scoring.pressure import BUSY_SHARE
from groningen.v1.generator_pb2 import BaselineUsage
from groningen.v1.jvm_pb2 import JvmProfile

# Leaves room for a collector's own tables, which grow with the heap, and for the rest of the host.
_HEAP_SHARE = 0.75
_LEAST_OUTSIDE_HEAP = 64 * MIB
_SMALLEST_CEILING = 64 * MIB


@dataclass(frozen=True)
class HeapLimits:
    # No candidate gets more, whoever asks.
    safe: int
    # Where the search stops unless the owner says otherwise: a heap that never fills gains nothing.
    useful: int


def heap_limits(profile: JvmProfile, usage: BaselineUsage) -> HeapLimits:
    outside_heap = max(_LEAST_OUTSIDE_HEAP, usage.peak_memory_bytes - usage.heap_capacity_bytes)
    safe = _round_down(_HEAP_SHARE * (profile.available_memory_bytes - outside_heap))
    if not usage.peak_memory_bytes:
        return HeapLimits(safe, safe)
    used = min(usage.heap_capacity_bytes or usage.peak_memory_bytes, usage.peak_memory_bytes)
    helpful = (8 if usage.stopped_share >= BUSY_SHARE else 4) * used
    # The young generation of this heap holds all that the program ever allocates.
    never_full = 4 * usage.allocated_bytes or helpful
    useful = max(min(helpful, never_full), 4 * usage.heap_floor_bytes, _SMALLEST_CEILING)
    return HeapLimits(safe, min(safe, _round_down(useful)))


def _round_down(size: float) -> int:
    """To three significant bits, like the sizes between a range's ends."""
    megabytes = max(0, int(size) // MIB)
    dropped = max(0, megabytes.bit_length() - 3)
    return (megabytes >> dropped << dropped) * MIB
