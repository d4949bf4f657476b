"""The catalogue, the probe and the dry run, against each JDK."""

import asyncio
import random
from pathlib import Path

import pytest

from groningen.hotspot.collectors import collector_name
from groningen.hotspot.flags import merged_settings
from groningen.hotspot.probing.inspection import Inspector
from groningen.hotspot.runtime import HOTSPOT
from groningen.parameters.runtime import build_space, launch_spec
from groningen.services.hypothesizer.chromosomes import Encoding
from groningen.sizes import MIB
from groningen.v1.executor_pb2 import DryRunRequest
from groningen.v1.generator_pb2 import BaselineUsage
from groningen.v1.jvm_pb2 import ExperimentArgs
from groningen.v1.trial_pb2 import Run
from tests.support import jdks
from tests.support.simulation import make_config

C2_THRESHOLD = "Tier4InvocationThreshold"
USAGE = BaselineUsage(
    heap_floor_bytes=30 * MIB, heap_capacity_bytes=200 * MIB, peak_memory_bytes=250 * MIB
)
ORIGINALS_FLAGS = {
    *("AdaptiveSizeDecrementScaleFactor", "CMSExpAvgFactor", "CMSIncrementalDutyCycle"),
    *("CMSIncrementalDutyCycleMin", "CMSIncrementalOffset", "CMSIncrementalSafetyFactor"),
    *("CMSInitiatingOccupancyFraction", "GCTimeRatio", "MaxGCPauseMillis", "MaxHeapFreeRatio"),
    *("MaxNewSize", "MinHeapFreeRatio", "NewRatio", "NewSize", "ParallelGCThreads"),
    *("SurvivorRatio", "TenuredGenerationSizeIncrement", "MaxHeapSize", "CMSIncrementalMode"),
    *("YoungGenerationSizeIncrement", "CMSIncrementalPacing", "UseCMSInitiatingOccupancyOnly"),
    *("SoftRefLRUPolicyMSPerMB", "UseParallelOldGC"),
}


async def probed(java, folder, flags=()):
    inspector = Inspector(folder)
    return inspector, await inspector.probe(Run(java_home=str(Path(java).parents[1]), flags=flags))


@pytest.mark.parametrize("version", jdks.VERSIONS)
async def test_drawn_candidates_start_over_the_owners_flags(version, java_of, tmp_path):
    inspector, profile = await probed(
        java_of(version), tmp_path, ["-Xms1g", "-Xmx1g", "-XX:+UseG1GC"]
    )
    collectors = set(map(collector_name, profile.collectors))
    assert collectors >= {"serial", "parallel", "g1"}
    assert ("cms" in collectors) == (version <= 11)
    assert profile.unified_logging == (version > 8)

    classic = build_space(HOTSPOT, make_config(scoring={"classic": True}), profile, USAGE)
    assert ORIGINALS_FLAGS & profile.flags.keys() <= HOTSPOT.load_space(classic).by_name.keys()
    assert (profile.flags.keys() >= ORIGINALS_FLAGS) == (version == 8)

    rng, requests = random.Random(0), []
    for space in (classic, build_space(HOTSPOT, make_config(), profile, USAGE)):
        encoding = Encoding(HOTSPOT.load_space(space), USAGE.heap_floor_bytes)
        for collector in encoding.space.branches * 2:
            drawn = encoding.draw(rng, collector)
            args = launch_spec(HOTSPOT, drawn, space, profile).to_message()
            requests.append(DryRunRequest(profile=profile, args=args))
    rejections = [each for each in await asyncio.gather(*map(inspector.dry_run, requests)) if each]
    assert len(rejections) <= len(requests) // 4, rejections


@pytest.mark.parametrize("version", [8, 25])
async def test_c2s_thresholds_rise_together_and_read_back_as_one(version, java_of, tmp_path):
    inspector, profile = await probed(java_of(version), tmp_path)
    space = build_space(HOTSPOT, make_config(), profile, USAGE)
    loaded = HOTSPOT.load_space(space)
    settings = loaded.normalize(loaded.baseline | {C2_THRESHOLD: 50000})
    args = launch_spec(HOTSPOT, settings, space, profile).to_message()
    assert sum(flag.startswith("-XX:Tier4") for flag in args.flags) == 4
    assert await inspector.dry_run(DryRunRequest(profile=profile, args=args)) == ""

    again = make_config(search={"candidates": [{"flags": args.flags}]})
    assert build_space(HOTSPOT, again, profile, USAGE).hand_picked[0].settings == settings


@pytest.mark.parametrize("version", [8, 17, 25])
async def test_the_quick_compiler_alone_keeps_the_code_cache(version, java_of, tmp_path):
    inspector, profile = await probed(java_of(version), tmp_path)
    space = build_space(HOTSPOT, make_config(), profile, USAGE)
    loaded = HOTSPOT.load_space(space)
    settings = loaded.normalize(loaded.baseline | {"TieredStopAtLevel": 1, C2_THRESHOLD: 50000})
    args = launch_spec(HOTSPOT, settings, space, profile).to_message()
    assert args.flags[1:] == ["-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=240m"]
    assert await inspector.dry_run(DryRunRequest(profile=profile, args=args)) == ""

    again = make_config(search={"candidates": [{"flags": args.flags}]})
    assert build_space(HOTSPOT, again, profile, USAGE).hand_picked[0].settings == settings


async def test_a_server_gets_the_quick_compiler_only_if_it_settles(java, tmp_path):
    _, profile = await probed(java, tmp_path)
    config = make_config(server={"load_command": ["wrk"]}, scoring={"goal": "GOAL_STARTUP"})
    for is_warm in (False, True):
        usage = BaselineUsage(peak_memory_bytes=250 * MIB, is_warm=is_warm)
        names = {each.name for each in build_space(HOTSPOT, config, profile, usage).genes}
        assert {C2_THRESHOLD, "MALLOC_ARENA_MAX"} < names
        assert ("TieredStopAtLevel" in names) == is_warm


@pytest.mark.parametrize(
    ("flags", "sections"),
    [
        (["-XX:TieredStopAtLevel=1"], {}),
        (["-XX:-TieredCompilation"], {}),
        (["-XX:Tier4BackEdgeThreshold=9000"], {}),
        ([], {"search_space": {"flags": [{"name": "Tier4CompileThreshold", "keep": True}]}}),
        ([], {"search_space": {"flags": [{"name": "TieredStopAtLevel", "pin": "1"}]}}),
        ([], {"search_space": {"flags": [{"name": "CompileThresholdScaling", "pin": "2"}]}}),
        ([], {"server": {"load_command": ["wrk", "http://localhost:{port}/"]}}),
    ],
)
async def test_the_jit_of_a_server_or_an_owner_who_set_it_stays(flags, sections, java, tmp_path):
    _, profile = await probed(java, tmp_path, flags)
    space = build_space(HOTSPOT, make_config(**sections), profile, USAGE)
    assert C2_THRESHOLD not in HOTSPOT.load_space(space).by_name


@pytest.mark.parametrize(
    ("flags", "rules"),
    [
        ([], []),
        (["-XX:Tier4CompileThreshold=20000"], []),
        ([], [{"name": "Tier4BackEdgeThreshold", "keep": True}]),
    ],
)
async def test_a_candidate_changes_only_the_threshold_that_it_names(flags, rules, java, tmp_path):
    _, profile = await probed(java, tmp_path, flags)
    config = make_config(
        search={"candidates": [{"flags": [f"-XX:{C2_THRESHOLD}=50000"]}]},
        search_space={"flags": rules},
    )
    space = build_space(HOTSPOT, config, profile, USAGE)
    written = launch_spec(HOTSPOT, space.hand_picked[0].settings, space, profile).flags
    changed = [n for n, v in merged_settings(written).items() if v != profile.flags[n].value]
    assert changed == [C2_THRESHOLD]


async def test_a_dry_run_gives_the_jvms_own_reason(java, tmp_path):
    inspector, profile = await probed(java, tmp_path, ["-Xms1g"])
    rejection = await inspector.dry_run(
        DryRunRequest(profile=profile, args=ExperimentArgs(flags=["-Xmx64m"]))
    )
    assert "nitial heap size" in rejection


async def test_flags_that_make_the_jvm_warn_on_standard_output_are_refused(java_of, tmp_path):
    inspector, profile = await probed(java_of(17), tmp_path, ["-XX:+UseStringDeduplication"])
    request = DryRunRequest(profile=profile, args=ExperimentArgs(flags=["-XX:+UseSerialGC"]))
    assert "output: String Deduplication disabled" in await inspector.dry_run(request)
    request.profile.owner_flags.append("-XX:+UseSerialGC")
    assert await inspector.dry_run(request) == ""


async def test_a_flag_that_g1_heeds_only_on_a_command_line_is_tested_that_way(java_of, tmp_path):
    args = ExperimentArgs(flags=["-XX:+UseG1GC", "-Xmx128m", "-XX:NewRatio=7"])
    inspector, profile = await probed(java_of(17), tmp_path)
    assert await inspector.dry_run(DryRunRequest(profile=profile, args=args)) == ""

    inspector, profile = await probed(java_of(8), tmp_path)
    assert "the same flags pasted give" in await inspector.dry_run(
        DryRunRequest(profile=profile, args=args)
    )
