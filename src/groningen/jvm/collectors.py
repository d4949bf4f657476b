"""The collectors, and the flags that select them."""

from groningen.v1 import gc_pb2
from groningen.v1.gc_pb2 import Collector
from groningen.v1.jvm_pb2 import JvmProfile

SELECTORS: dict[Collector.ValueType, str] = {
    gc_pb2.COLLECTOR_SERIAL: "UseSerialGC",
    gc_pb2.COLLECTOR_PARALLEL: "UseParallelGC",
    gc_pb2.COLLECTOR_CMS: "UseConcMarkSweepGC",
    gc_pb2.COLLECTOR_G1: "UseG1GC",
    gc_pb2.COLLECTOR_ZGC: "UseZGC",
    gc_pb2.COLLECTOR_SHENANDOAH: "UseShenandoahGC",
}

# Each of these is fatal beside the selector of another collector.
OWNED_BY: dict[str, Collector.ValueType] = {
    **{flag: collector for collector, flag in SELECTORS.items()},
    "UseEpsilonGC": gc_pb2.COLLECTOR_EPSILON,
    "UseParallelOldGC": gc_pb2.COLLECTOR_PARALLEL,
    "UseParNewGC": gc_pb2.COLLECTOR_CMS,
    "CMSIncrementalMode": gc_pb2.COLLECTOR_CMS,
}


def collector_name(collector: int) -> str:
    """As options and the catalogue write it: "g1"."""
    return Collector.Name(Collector.ValueType(collector)).removeprefix("COLLECTOR_").lower()


def collector_in_use(profile: JvmProfile) -> Collector.ValueType:
    """Under the owner's flags; unspecified if it is none that can be tuned."""
    selected = (
        collector
        for collector, flag in SELECTORS.items()
        if flag in profile.flags and profile.flags[flag].value == "true"
    )
    return next(selected, gc_pb2.COLLECTOR_UNSPECIFIED)


BY_NAME = {collector_name(collector): collector for collector in SELECTORS}
