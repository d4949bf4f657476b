"""Describes a HotSpot JVM and its search space to the owner."""

from groningen.hotspot.collectors import collector_in_use, collector_name
from groningen.hotspot.flags import HEAP, RENEW_ARCHIVE
from groningen.hotspot.tuning.space import HotSpotSpace
from groningen.reasons import make_reason
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.gc_pb2 import COLLECTOR_ZGC
from groningen.v1.jvm_pb2 import JvmProfile, SearchSpace
from groningen.v1.reason_pb2 import Reason


def describe_jvm(profile: JvmProfile) -> Reason:
    in_use = collector_in_use(profile)
    return make_reason(
        "TUNING_BEGINS",
        main=profile.main,
        version=profile.version,
        collector=collector_name(in_use) if in_use else None,
        heap_bytes=int(profile.flags[HEAP].value),
        cpu_count=profile.cpu_count,
        other_count=profile.other_jvm_count,
    )


def describe_space(space: SearchSpace, heap_floor_bytes: int) -> Reason:
    loaded = HotSpotSpace(space)
    heap = loaded.by_name[HEAP]
    if heap.values == [heap.baseline_value]:
        heaps = make_reason("HEAP_KEPT", size=heap.values[0])
    else:
        # The owner's own size is among the values, however far beyond the range it is.
        sizes = [size for size in heap.values if size != heap.baseline_value or loaded.keeps_room]
        safe = (size for size in sizes if loaded.clears_floor(size, heap_floor_bytes))
        heaps = make_reason("HEAP_RANGE", low=min(safe, default=sizes[-1]), high=sizes[-1])
    names, count = list(map(collector_name, space.genes[0].values)), len(space.genes) - 1
    return make_reason("SEARCH_SPACE", flag_count=count, collectors=names, heaps=heaps)


def why_zgc_is_left_out(
    space: SearchSpace, jvm: JvmProfile, config: PipelineConfig
) -> Reason | None:
    """Return why the search leaves ZGC out, if the JVM has it and the owner named no collector."""
    if COLLECTOR_ZGC in space.genes[0].values or config.search_space.collectors:
        return None
    if COLLECTOR_ZGC not in jvm.collectors or jvm.flags["UseZGC"].experimental:
        return None
    has_archive = RENEW_ARCHIVE in jvm.owner_flags
    return make_reason("ZGC_OVERWRITES_ARCHIVE" if has_archive else "ZGC_NEEDS_ROOM")
