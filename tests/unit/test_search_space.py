import random

import pytest

from groningen.arms import arm_id
from groningen.config.checks.pipeline import check_config
from groningen.errors import InputError
from groningen.hotspot.collectors import BY_NAME, SELECTORS
from groningen.hotspot.flags import merged_settings
from groningen.hotspot.runtime import HOTSPOT
from groningen.hotspot.tuning.catalogue import CATALOGUE
from groningen.parameters.runtime import build_space, launch_spec
from groningen.services.hypothesizer.chromosomes import Encoding
from groningen.sizes import GIB, MIB, parse_size
from groningen.v1.generator_pb2 import BaselineUsage
from groningen.v1.jvm_pb2 import JvmFlag
from tests.support.simulation import ANY_HEAP, make_config, make_profile

USAGE = BaselineUsage(
    heap_floor_bytes=30 * MIB, heap_capacity_bytes=300 * MIB, peak_memory_bytes=350 * MIB
)


def space_for(profile=None, rules=(), candidates=(), **search_space):
    config = make_config(
        search_space={"flags": rules, **search_space},
        search={"candidates": [{"flags": flags.split()} for flags in candidates]},
    )
    check_config(config)
    return build_space(HOTSPOT, config, profile or make_profile(), USAGE)


def drawn_args(space, profile=None):
    encoding, rng = Encoding(HOTSPOT.load_space(space), USAGE.heap_floor_bytes), random.Random(0)
    draws = [encoding.draw(rng, each) for each in space.genes[0].values for _ in range(60)]
    return [launch_spec(HOTSPOT, s, space, profile or make_profile()) for s in draws]


def drawn_settings(space):
    return [merged_settings(["-Xmx4g", *args.flags]) for args in drawn_args(space)]


def test_constraints_name_only_earlier_entries():
    seen = set()
    for entry in CATALOGUE.values():
        assert {entry.needs, entry.at_most, *entry.unless} - {""} <= seen
        seen.add(entry.name)


def test_only_what_the_jvm_has_is_searched():
    profile = make_profile()
    del profile.flags["UseCompactObjectHeaders"]
    names = HOTSPOT.load_space(space_for(profile)).by_name
    assert "AlwaysPreTouch" in names
    assert "UseCompactObjectHeaders" not in names
    assert "CMSIncrementalMode" not in names


def test_a_number_that_the_jvm_already_has_is_not_searched():
    profile = make_profile()
    profile.flags["MaxTenuringThreshold"].value = "15"
    values = HOTSPOT.load_space(space_for(profile)).by_name["MaxTenuringThreshold"].values
    assert values[0] == 1 and 15 not in values


def test_an_experimental_collector_is_tried_only_when_named():
    profile = make_profile()
    profile.flags["UseZGC"].experimental = True
    assert BY_NAME["zgc"] not in space_for(profile).genes[0].values
    named = space_for(profile, collectors=[BY_NAME["zgc"]])
    assert drawn_args(named, profile)[0].flags[:2] == [
        "-XX:+UnlockExperimentalVMOptions",
        "-XX:+UseZGC",
    ]


def test_ranges_fit_the_cpus_and_memory():
    small = make_profile(cpu_count=2, available_memory_bytes=512 * MIB)
    wide = [{"name": "Xmx", "range": {"low": "64m", "high": "64g"}}]
    genes = HOTSPOT.load_space(space_for(small, wide)).by_name
    assert genes["ParallelGCThreads"].values == [1, 2]
    assert 256 * MIB <= genes["MaxHeapSize"].values[-1] <= 384 * MIB


def test_sizes_within_the_heap_fit_it_and_the_heap_clears_the_floor():
    for settings in drawn_settings(space_for(rules=ANY_HEAP["flags"])):
        heap = parse_size(settings["MaxHeapSize"])
        assert heap >= USAGE.heap_floor_bytes
        for name in ("InitialHeapSize", "NewSize", "MaxNewSize", "SoftMaxHeapSize"):
            assert parse_size(settings.get(name, "0")) <= heap
        assert not {"NewRatio", "MaxNewSize"} <= settings.keys()


def test_genes_of_another_collector_do_not_make_candidates_differ():
    loaded = HOTSPOT.load_space(space_for())
    serial = {"collector": BY_NAME["serial"], "MaxHeapSize": 4 * GIB, "NewRatio": 9}
    assert arm_id(loaded.normalize(serial | {"G1ReservePercent": 20})) == arm_id(serial)


def test_the_owners_collector_and_sizes_are_always_overridden():
    owners = ["-Xms1g", "-Xmx1g", "-Xmn300m", "-XX:+UseG1GC", "-XX:MaxMetaspaceSize=99m"]
    profile = make_profile(owner_flags=owners)
    for args in drawn_args(space_for(profile), profile):
        settings = merged_settings([*owners, *args.flags])
        assert [settings.get(name) for name in SELECTORS.values()].count("true") == 1
        sizes = [
            parse_size(settings[name]) for name in ("NewSize", "InitialHeapSize", "MaxHeapSize")
        ]
        assert sizes == sorted(sizes)
        kept = [flag for flag in owners if flag not in args.replaced_flags]
        assert merged_settings([*kept, *args.flags]) == settings


def test_flags_can_be_pinned_bounded_added_and_kept():
    profile = make_profile()
    profile.flags["TLABWasteTargetPercent"].CopyFrom(JvmFlag(type="uintx", value="1"))
    rules = [
        {"name": "NewRatio", "pin": "3"},
        {"name": "Xmx", "range": {"low": "100m", "high": "300m", "step": "100m"}},
        {"name": "TLABWasteTargetPercent", "choices": {"values": ["2", "5"]}},
        {"name": "AlwaysPreTouch", "keep": True},
    ]
    drawn = drawn_settings(space_for(profile, rules, collectors=[BY_NAME["serial"]]))
    assert {each["NewRatio"] for each in drawn} == {"3"}
    assert {each["MaxHeapSize"] for each in drawn} == {"100m", "200m", "300m"}
    assert {each["TLABWasteTargetPercent"] for each in drawn} == {"2", "5"}
    assert not any({"AlwaysPreTouch", "NewSize"} & each.keys() for each in drawn)


def test_a_pinned_initial_heap_raises_the_least_heap():
    drawn = drawn_settings(space_for(rules=[{"name": "Xms", "pin": "512m"}, *ANY_HEAP["flags"]]))
    assert {each["InitialHeapSize"] for each in drawn} == {"512m"}
    assert min(parse_size(each["MaxHeapSize"]) for each in drawn) == 512 * MIB


def test_a_hand_picked_candidate_is_tried_as_written():
    space = space_for(
        candidates=["-Xmx77m -XX:+UseSerialGC -XX:NewRatio=11", "-XX:+AlwaysPreTouch"]
    )
    first, second = (
        launch_spec(HOTSPOT, each.settings, space, make_profile()).flags
        for each in space.hand_picked
    )
    assert first == ["-XX:+UseSerialGC", "-Xmx77m", "-XX:NewRatio=11"]
    assert second == ["-XX:+UseG1GC", "-XX:+AlwaysPreTouch"]


def bounded(name, low, high):
    return {"name": name, "range": {"low": low, "high": high}}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"rules": [bounded("Xmx", "2g", "1g")]}, "2g is above 1g"),
        ({"rules": [bounded("Xmx", "100g", "200g")]}, "could exhaust this host"),
        ({"rules": [bounded("Xmx", "8m", "16m")]}, "below the heap floor of 30 MiB"),
        ({"rules": [bounded("Xmx", "64", "512")]}, "sizes take a suffix"),
        ({"rules": [bounded("Xmx", "64m", "128m"), {"name": "Xms", "pin": "1g"}]}, "doesn't fit"),
        ({"rules": [{"name": "MaxGCPauseMilis", "pin": "5"}]}, "did you mean MaxGCPauseMillis"),
        ({"rules": [{"name": "AlwaysPreTouch", "pin": "7"}]}, "true or false"),
        ({"rules": [{"name": "UseG1GC", "pin": "true"}]}, "selects a collector"),
        ({"rules": [{"name": "NewRatio", "pin": "2"}, {"name": "Xmn", "pin": "8m"}]}, "no effect"),
        ({"rules": [{"name": "CMSExpAvgFactor", "pin": "2"}]}, "affects only cms"),
        ({"rules": [{"name": "NewRatio", "pin": "2 -XX:OnError=x"}]}, "is not a value"),
        ({"collectors": [BY_NAME["cms"]]}, "has no cms collector"),
        ({"candidates": ["-Xmx900g"]}, "could exhaust this host"),
        ({"candidates": ["-XX:+UseG1GC -XX:+UseZGC"]}, "more than one collector"),
        ({"candidates": ["-Dx=1"]}, "not '-Dx='"),
        ({"candidates": ["-Xmx1g"], "rules": [{"name": "Xmx", "pin": "2g"}]}, "doesn't allow"),
    ],
)
def test_impossible_rules_name_their_cause(given, message):
    with pytest.raises(InputError, match=message):
        space_for(**given)


def test_a_jvm_limit_bounds_a_rule():
    profile = make_profile(available_memory_bytes=GIB)
    profile.flags["MaxTenuringThreshold"].max_value = 16
    with pytest.raises(InputError, match="no MaxTenuringThreshold above 16"):
        space_for(profile, [bounded("MaxTenuringThreshold", "1", "99")])
