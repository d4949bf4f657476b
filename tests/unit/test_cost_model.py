"""The cost model, against the memory that real programs used under other flags."""

from dataclasses import replace

import pytest

from groningen.hotspot.collectors import BY_NAME
from groningen.hotspot.cost_model import CostModel, Sizing, Workload
from groningen.sizes import MIB

DEFAULTS = Sizing(BY_NAME["g1"], max_heap_bytes=6028 * MIB, initial_heap_bytes=380 * MIB)
H2 = Workload(
    DEFAULTS,
    cpu_count=2,
    java_release=17,
    seconds=1.8,
    stopped_seconds=0.06,
    collection_count=6,
    allocated_bytes=304 * MIB,
    promoted_bytes=29 * MIB,
    live_set_bytes=22 * MIB,
    metaspace_bytes=6 * MIB,
    peak_memory_bytes=277 * MIB,
)
RHINO = replace(
    H2,
    java_release=25,
    stopped_seconds=0.4,
    collection_count=11,
    allocated_bytes=644 * MIB,
    promoted_bytes=288 * MIB,
    live_set_bytes=278 * MIB,
    peak_memory_bytes=554 * MIB,
)


def sizing(collector, initial_megabytes):
    initial = initial_megabytes * MIB
    return replace(
        DEFAULTS, collector=BY_NAME[collector], initial_heap_bytes=initial, young_share=0.1
    )


@pytest.mark.parametrize(
    ("workload", "collector", "initial_megabytes", "measured_megabytes"),
    [
        (H2, "serial", 48, 87),
        (H2, "serial", 380, 107),
        (H2, "serial", 768, 141),
        (H2, "parallel", 1536, 205),
        (H2, "shenandoah", 380, 351),
        (RHINO, "serial", 48, 327),
        (RHINO, "serial", 768, 369),
        (RHINO, "parallel", 1536, 551),
    ],
)
def test_memory_is_predicted_within_a_fifth(
    workload, collector, initial_megabytes, measured_megabytes
):
    cost = CostModel(workload).predict(sizing(collector, initial_megabytes))
    assert cost.peak_memory_bytes / MIB == pytest.approx(measured_megabytes, rel=0.2)


@pytest.mark.parametrize("is_steady", [False, True])
def test_a_smaller_young_generation_has_shorter_pauses_that_add_up_to_more(is_steady):
    model = CostModel(replace(H2, is_steady=True, promoted_bytes=MIB) if is_steady else H2)
    small, large = (model.predict(sizing("serial", size)) for size in (96, 768))
    assert small.longest_pause_seconds < large.longest_pause_seconds
    assert small.stopped_seconds > large.stopped_seconds


def test_a_run_with_no_collection_still_gives_a_cost_to_a_small_heap():
    idle = replace(H2, stopped_seconds=0, collection_count=0, promoted_bytes=0)
    assert CostModel(idle).predict(sizing("serial", 48)).stopped_seconds > 0.05
