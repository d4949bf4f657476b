"""Recommended flags never lower the maximum heap, unless the user asks for that."""

import asyncio
import random

import pytest

from groningen.config.confirming import confirmation_of
from groningen.config.groups import resolve
from groningen.hotspot.collectors import BY_NAME, SELECTORS
from groningen.hotspot.flags import HEAP, merged_settings
from groningen.hotspot.runtime import HOTSPOT
from groningen.parameters.runtime import build_space, launch_spec
from groningen.services.console.conductor.tune.history import heap_floor_bytes, search_history
from groningen.services.hypothesizer.chromosomes import Encoding
from groningen.sizes import GIB, MIB, parse_size
from groningen.v1 import trial_pb2 as pb
from groningen.v1.config_pb2 import ScoringConfig
from groningen.v1.generator_pb2 import BaselineUsage
from groningen.v1.jvm_pb2 import JvmFlag
from groningen.v1.verdict_pb2 import OUTCOME_IMPROVED
from tests.support.simulation import (
    ANY_HEAP,
    FormulaHost,
    Subject,
    conduct,
    make_config,
    make_profile,
    new_state,
    simulate,
)

USAGE = BaselineUsage(
    heap_floor_bytes=30 * MIB, heap_capacity_bytes=300 * MIB, peak_memory_bytes=350 * MIB
)
SHORT = {"scoring": {"goal": "GOAL_FOOTPRINT"}, "budget": {"max_trial_count": 36}}
FIXED_GENERATIONS = {"UseSerialGC", "UseParallelGC"}


def jvm(*owner_flags):
    """Return the profile of a JVM with a heap of 4 GiB, on a host of 16 GiB."""
    profile = make_profile(owner_flags=owner_flags)
    values = {
        "MaxRAMPercentage": "25.0",
        "MinRAMPercentage": "50.0",
        "MaxDirectMemorySize": "0",
        "UseCompressedOops": "true",
        "G1UseAdaptiveIHOP": "true",
        "ShenandoahAlwaysClearSoftRefs": "false",
    }
    for name, value in merged_settings(owner_flags).items():
        values[name] = str(parse_size(value) or value)
    for name, value in values.items():
        profile.flags[name].MergeFrom(JvmFlag(value=value))
    return profile


def drawn(profile, **sections):
    """Return the flags of many random candidates, by -XX name."""
    space = build_space(HOTSPOT, make_config(**sections), profile, USAGE)
    encoding, rng = Encoding(HOTSPOT.load_space(space), USAGE.heap_floor_bytes), random.Random(0)
    draws = [encoding.draw(rng, c, None, 0.5) for c in encoding.space.branches for _ in range(40)]
    written = (launch_spec(HOTSPOT, each, space, profile) for each in draws)
    return [merged_settings(each.flags) for each in written]


@pytest.mark.parametrize("own", [[], ["-Xmx4g"], ["-XX:MaxRAMPercentage=25.0"]])
def test_no_candidate_takes_room_away_or_stops_a_generation_from_growing(own):
    for flags in drawn(jvm(*own)):
        assert flags.keys().isdisjoint([HEAP, "NewSize", "MaxNewSize"])
        loses_survivor = own == ["-Xmx4g"] and flags.keys() & FIXED_GENERATIONS
        assert flags.get("MaxDirectMemorySize") == ("4g" if loses_survivor else None)
        assert flags.get("MaxRAMPercentage") == ("37.5" if "UseZGC" in flags else None)
        assert int(flags.get("SoftRefLRUPolicyMSPerMB", 1000)) >= 1000
        assert int(flags.get("SurvivorRatio", 8)) >= 8
        if flags.keys() & FIXED_GENERATIONS:
            assert flags["NewRatio"] == "9"
            assert flags.keys().isdisjoint(["UseAdaptiveSizePolicy", "MaxGCPauseMillis"])
        if flags.get("ShenandoahGCHeuristics") == "compact":
            assert flags["ShenandoahAlwaysClearSoftRefs"] == "false"


def test_a_heap_that_is_short_is_raised_only_if_no_other_jvm_gets_the_flags():
    def heaps(profile):
        usage = BaselineUsage(heap_floor_bytes=6 * GIB, peak_memory_bytes=4 * GIB)
        return (
            HOTSPOT.load_space(build_space(HOTSPOT, make_config(), profile, usage))
            .by_name[HEAP]
            .values
        )

    profile = jvm("-Xmx4g")
    assert max(heaps(profile)) > 4 * GIB
    profile.other_jvm_count = 1
    assert list(heaps(profile)) == [4 * GIB]


@pytest.mark.parametrize(("version", "has_serial"), [("1.8.0", False), ("17", False), ("21", True)])
def test_equal_strings_go_on_sharing_their_bytes(version, has_serial):
    profile = jvm("-XX:+UseStringDeduplication")
    profile.version = version
    assert any("UseSerialGC" in flags for flags in drawn(profile)) == has_serial


def test_any_collector_that_a_script_may_select_is_switched_off():
    profile = jvm("-XX:+UseG1GC")
    profile.has_start_script = True
    for flags in drawn(profile):
        assert sorted(flags[SELECTORS[each]] for each in profile.collectors) == [
            *["false"] * 4,
            "true",
        ]


def test_a_limit_that_the_owners_heap_meets_is_no_request():
    scoring = {"safety_limits": [{"metric": "max_heap", "worst_value": 8 * GIB}]}
    assert not any(HEAP in flags for flags in drawn(jvm("-Xmx4g"), scoring=scoring))


def test_zgc_is_tried_unasked_only_where_its_heap_may_grow_with_its_references():
    assert any("UseZGC" in flags for flags in drawn(jvm()))
    assert not any("UseZGC" in flags for flags in drawn(jvm("-Xmx4g")))
    assert drawn(jvm("-Xmx4g"), search_space={"collectors": [BY_NAME["zgc"]]})


def test_sizes_fit_a_small_host_unless_the_owners_heap_is_the_same_everywhere():
    def largest(profile):
        names = ("InitialHeapSize", "SoftMaxHeapSize")
        return max(parse_size(flags.get(name, "0")) for flags in drawn(profile) for name in names)

    assert largest(jvm()) == 128 * MIB < largest(jvm("-Xmx4g"))


def test_an_inherited_young_generation_is_neither_tiny_nor_in_the_old_ones_way():
    for flags in drawn(jvm("-Xms4g", "-Xmx4g", "-Xmn1g")):
        young = parse_size(flags.get("NewSize", "1g"))
        assert young >= 8 * MIB
        assert young <= 0.11 * 4 * GIB or not flags.keys() & FIXED_GENERATIONS


def test_every_candidate_names_its_collector_and_makes_its_marking_threshold_hold():
    candidates = drawn(jvm(), search_space={"collectors": [BY_NAME["g1"]]})
    assert all(flags["UseG1GC"] == "true" for flags in candidates)
    pairs = {
        ("InitiatingHeapOccupancyPercent" in e, e.get("G1UseAdaptiveIHOP")) for e in candidates
    }
    assert pairs == {(True, "false"), (False, None)}


@pytest.mark.parametrize(
    "sections",
    [
        {"search_space": ANY_HEAP},
        {"scoring": {"classic": True}},
        {"placement": {"memory_bytes": GIB}},
    ],
)
def test_a_lower_ceiling_on_request_keeps_the_cap_on_direct_buffers(sections):
    lowered = [flags for flags in drawn(jvm("-Xmx4g"), **sections) if HEAP in flags]
    assert min(parse_size(flags[HEAP]) for flags in lowered) < 64 * MIB
    assert {flags["MaxDirectMemorySize"] for flags in lowered} == {"4g"}


@pytest.mark.parametrize(
    ("heap", "shares"),
    [
        ("1g", {"MaxRAMPercentage": "6.25"}),
        # Below about 125 MiB a JVM goes by the other percentage.
        ("64m", {"MaxRAMPercentage": "0.39", "MinRAMPercentage": "0.39"}),
    ],
)
def test_a_percentage_stays_a_percentage(heap, shares):
    rule = {"flags": [{"name": "Xmx", "pin": heap}]}
    for flags in drawn(jvm("-XX:MaxRAMPercentage=25.0"), search_space=rule):
        assert {name: flags[name] for name in flags if "RAM" in name or name == HEAP} == shares


def memory_follows_heap(flags):
    """A small start or soft maximum saves memory, and a low ceiling a little more."""
    sizes = (parse_size(flags.get(name, "256m")) for name in ("InitialHeapSize", "SoftMaxHeapSize"))
    start = 8 * MIB + min(sizes)
    return 1.0, (30 * MIB + min(parse_size(flags[HEAP]), max(start, 48 * MIB))) / (300 * MIB)


LEAN = Subject(truth=memory_follows_heap)


def assert_keeps_the_ceiling(state):
    verdict = state.group.verdict
    assert verdict.outcome == OUTCOME_IMPROVED
    assert HEAP not in merged_settings(verdict.flags)
    assert verdict.tested.candidate_max_heap_bytes == verdict.tested.baseline_max_heap_bytes


def heaps_tried(trials):
    return {merged_settings(each.execution.requested_flags).get(HEAP) for each in trials}


def as_the_first_release_stored_it(state):
    """Make a search that was asked for a lower ceiling look like one that lowered it unasked."""
    for config in (state.pipeline.config, state.group.config):
        del config.search_space.flags[:]
    state.space.ClearField("useful_heap_bytes")
    next(gene for gene in state.space.genes if gene.name == HEAP).ruled = False
    return state


@pytest.fixture(scope="module")
def lowered():
    state = simulate(LEAN, 1, search_space=ANY_HEAP, **SHORT)
    assert state.group.verdict.tested.candidate_max_heap_bytes < 64 * MIB
    return as_the_first_release_stored_it(state)


def test_the_floor_does_not_bind_the_owners_ceiling():
    def tamper(trial):
        if trial.purpose == pb.PURPOSE_CONFIRMATION:
            trial.gc_summaries[1].measured_live_set_bytes = 3 * GIB

    state = simulate(Subject(truth=memory_follows_heap, tamper=tamper), 1, **SHORT)
    assert heap_floor_bytes(state) > 4 * GIB
    assert_keeps_the_ceiling(state)


def test_a_warm_start_brings_back_no_lower_ceiling(lowered):
    state = simulate(LEAN, 2, earlier=lowered, **SHORT)
    assert_keeps_the_ceiling(state)
    assert heaps_tried(state.trials) == {None}


def confirmed(earlier):
    state = new_state(2, search_history(earlier))
    config = confirmation_of(earlier.group, ScoringConfig(), None, None)
    state.group.config.CopyFrom(resolve(config)[0].config)
    state.group.config.search.seed = 2
    return asyncio.run(conduct(state, FormulaHost(LEAN, 2)))


def test_a_confirmation_brings_back_no_lower_ceiling(lowered):
    assert_keeps_the_ceiling(confirmed(lowered))


def test_a_hand_picked_ceiling_is_a_request_in_its_confirmation_too():
    flags = ["-XX:+UseSerialGC", "-Xmx36m"]
    space = {"flags": [{"name": name, "keep": True} for name in ("Xms", "UseCompactObjectHeaders")]}
    space["collectors"] = ["COLLECTOR_SERIAL"]
    picked = {"candidates": [{"flags": flags}]}
    earlier = simulate(LEAN, 1, search=picked, search_space=space, **SHORT)
    assert earlier.group.verdict.flags == confirmed(earlier).group.verdict.flags == flags


@pytest.mark.parametrize("stage", [pb.PURPOSE_SEARCH, pb.PURPOSE_FINALS, pb.PURPOSE_CONFIRMATION])
def test_a_resumed_pipeline_of_the_first_release_recommends_no_lower_ceiling(stage):
    sections = SHORT | {"search_space": ANY_HEAP, "budget": {"max_trial_count": 70}}
    state = new_state(1, search={"stagnant_generation_count": 5}, **sections)
    host = FormulaHost(LEAN, 1)
    purpose = pb.PURPOSE_SEARCH if stage == pb.PURPOSE_FINALS else stage
    asyncio.run(conduct(state, host, lambda state: state.trials[-1].purpose == purpose))
    if stage == pb.PURPOSE_FINALS:
        asyncio.run(conduct(state, host, lambda state: len(state.generations) == 2))
        state.group.progress.stage = stage
    assert not state.group.HasField("verdict")
    asyncio.run(conduct(as_the_first_release_stored_it(state), host))
    assert_keeps_the_ceiling(state)
    # The candidate that was being confirmed would leave less room, and so gives way to another.
    assert state.group.verdict.tested.other_candidate_count >= (stage == pb.PURPOSE_CONFIRMATION)
