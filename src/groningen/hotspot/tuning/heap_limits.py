"""Works out which maximum heaps may be tried, and how large the sizes within them may be."""

from dataclasses import dataclass

from groningen.config.drivers import driver_of
from groningen.hotspot.flags import HEAP, merged_settings
from groningen.hotspot.tuning import ceiling
from groningen.scoring.fitness import weights_of
from groningen.scoring.measuring import BUSY_SHARE
from groningen.scoring.metrics import MAX_HEAP
from groningen.sizes import GIB, MIB, parse_size
from groningen.v1.config_pb2 import RESOURCE_MEMORY, PipelineConfig
from groningen.v1.generator_pb2 import BaselineUsage
from groningen.v1.jvm_pb2 import JvmFlag, JvmProfile

# Leaves room for a collector's own tables, which grow with the heap, and for the rest of the host.
_HEAP_SHARE = 0.75
_MIN_OUTSIDE_HEAP = 64 * MIB
_SMALLEST_CEILING = 64 * MIB
# About what a JVM takes by default in a container of 256 to 512 MiB.
_SMALL_HOSTS_HEAP = 128 * MIB
_MIN_YOUNG = 8 * MIB
# In a larger heap references take 8 bytes, so it can hold less.
_MAX_COMPRESSED_HEAP = 31 * GIB
# ZGC's references always take 8 bytes. This allows for data that is rich in them.
_UNCOMPRESSED_GROWTH = 1.5


@dataclass(frozen=True)
class HeapLimits:
    # No candidate's heap may exceed the larger of this and the owner's heap.
    safe: int
    # Where the search stops unless the owner says otherwise: a heap that never fills gains nothing.
    useful: int
    # The owner's heap, if no candidate may have less; else 0.
    kept: int = 0
    # The heap in which ZGC has as much room as the owner's heap has; 0 if none may be used.
    kept_with_zgc: int = 0
    # The largest heap to try beside a kept one. It is larger only if the baseline is short of heap.
    raised: int = 0
    # The smallest heap that the answer may meet, which every size in bytes has to fit.
    smallest: int = 0
    # The smallest young generation of a fixed size that still copes with much more data.
    min_young: int = 0


def heap_limits(config: PipelineConfig, profile: JvmProfile, usage: BaselineUsage) -> HeapLimits:
    outside_heap = max(_MIN_OUTSIDE_HEAP, usage.peak_memory_bytes - usage.heap_capacity_bytes)
    safe = _round_down(_HEAP_SHARE * (profile.available_memory_bytes - outside_heap))
    useful, own = min(safe, _useful_heap(usage) or safe), ceiling.owners_heap(profile)
    overflows = 0 < config.placement.memory_bytes < own + outside_heap
    if overflows or _asks_for_a_lower_ceiling(config, own):
        return HeapLimits(safe, useful)

    is_compressed = profile.flags.get("UseCompressedOops", JvmFlag()).value == "true"
    for_zgc = round(_UNCOMPRESSED_GROWTH * own / MIB) * MIB if is_compressed else own
    # A ceiling that the owner chose may be all that the real host has room for.
    may_grow = not ceiling.is_shared(profile)
    if for_zgc > own and not (may_grow and ceiling.is_default(profile) and for_zgc <= safe):
        for_zgc = 0
    raised = min(useful, _MAX_COMPRESSED_HEAP) if is_compressed else useful
    return HeapLimits(
        safe,
        useful,
        kept=own,
        kept_with_zgc=for_zgc,
        raised=max(own, raised) if may_grow and _is_short_of_heap(own, usage) else own,
        smallest=_smallest_heap(profile, usage),
        min_young=_round_down(max(_MIN_YOUNG, usage.heap_floor_bytes / 4)),
    )


def _asks_for_a_lower_ceiling(config: PipelineConfig, own: int) -> bool:
    scoring = config.scoring
    return (
        scoring.classic
        or MAX_HEAP in weights_of(scoring)
        or any(e.metric == MAX_HEAP and e.worst_value < own for e in scoring.safety_limits)
        or RESOURCE_MEMORY in driver_of(config).tuned_resources(config)
        or any(rule.name == HEAP and not rule.keep for rule in config.search_space.flags)
    )


def _useful_heap(usage: BaselineUsage) -> int:
    """Estimate the heap size beyond which more can't help, or return 0 with no measurement."""
    if not usage.peak_memory_bytes:
        return 0
    used = min(usage.heap_capacity_bytes or usage.peak_memory_bytes, usage.peak_memory_bytes)
    helpful = (8 if usage.stopped_share >= BUSY_SHARE else 4) * used
    # The young generation of this heap holds all that the program ever allocates.
    never_full = 4 * usage.allocated_bytes or helpful
    return _round_down(max(min(helpful, never_full), 4 * usage.heap_floor_bytes, _SMALLEST_CEILING))


def _is_short_of_heap(heap: int, usage: BaselineUsage) -> bool:
    is_filled = usage.stopped_share >= BUSY_SHARE and 2 * usage.heap_used_bytes > heap
    return is_filled or usage.heap_floor_bytes > heap


def _smallest_heap(profile: JvmProfile, usage: BaselineUsage) -> int:
    """Return the smallest maximum heap that the flags must fit, on a smaller host or other JVM."""
    heaps = [ceiling.owners_heap(profile)]
    if ceiling.follows_memory(profile):
        heaps.append(_round_down(max(_SMALL_HOSTS_HEAP, 2 * usage.heap_floor_bytes)))
    others = (merged_settings([flag]).get(HEAP, "") for flag in profile.other_jvm_flags)
    return min([*heaps, *filter(None, map(parse_size, others))])


def _round_down(size: float) -> int:
    """Round a size in bytes down to whole megabytes that have three significant bits."""
    megabytes = max(0, int(size) // MIB)
    dropped = max(0, megabytes.bit_length() - 3)
    return (megabytes >> dropped << dropped) * MIB
