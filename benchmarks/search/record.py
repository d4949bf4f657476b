"""Records how real programs respond to flags.

    python -m benchmarks.search.record [--minutes 8] [PROGRAM...]

Candidates are random draws from the whole catalogue. In the second half most take their collector
and about their heap from one of the better runs so far, for any goal, as that is where searches
differ. Every eighth run is the baseline.
"""

import argparse
import asyncio
import csv
import json
import math
import random
import statistics
import tempfile
import time
from pathlib import Path

from google.protobuf import json_format

from benchmarks.search.contestants import LOWER_CEILING
from benchmarks.search.real_subject import RealSubject, judged_trial
from benchmarks.suite.programs import PROGRAMS
from groningen.arms import BASELINE
from groningen.hotspot.collectors import COLLECTOR, SELECTORS
from groningen.hotspot.flags import HEAP
from groningen.hotspot.runtime import HOTSPOT
from groningen.hotspot.tuning.catalogue import CATALOGUE
from groningen.parameters.runtime import build_space, launch_spec
from groningen.scoring.live_set import largest_live_set
from groningen.scoring.reasons import invalid_reason_name
from groningen.services.hypothesizer.chromosomes import Encoding
from groningen.v1.gc_pb2 import GcSummary
from groningen.v1.generator_pb2 import BaselineUsage
from tests.support.simulation import make_config

LANDSCAPES = Path(__file__).parent / "landscapes"
EXECUTION_FIGURES = ("wall_seconds", "cpu_seconds", "peak_memory_bytes")
LOG_FIGURES = (
    *("interruption_p99_seconds", "pause_p99_seconds", "pause_max_seconds", "pause_total_seconds"),
    *("stall_total_seconds", "pacing_total_seconds", "stall_count", "collection_count"),
    *("full_collection_count", "explicit_full_collection_count", "degenerated_collection_count"),
    *("evacuation_failure_count", "heap_after_max_bytes", "measured_live_set_bytes"),
    *("heap_capacity_max_bytes", "allocation_bytes_per_second", "promotion_bytes_per_second"),
)
# As a multiple of the baseline's time. No goal would take a slower candidate.
DEADLINE_RATIO = 2.5
_BASELINE_EVERY = 8
_FOCUSED_SHARE = 0.8
# Weights of wall time, memory and latency.
_GOALS = ((1, 1, 0), (1, 1, 0), (3, 1, 0), (1, 0, 0), (1, 0, 1))


def _live_set(trials):
    return largest_live_set(trials, BASELINE)


def _draw(encoding, rng, measured, is_focused):
    collector, heap = rng.choice(encoding.space.branches), None
    if is_focused:
        weights = list(
            zip(rng.choice(_GOALS), ("wall_time", "peak_memory", "latency"), strict=True)
        )
        ranked = sorted(measured, key=lambda m: sum(w * math.log(m[1][n]) for w, n in weights))
        settings, _ = rng.choice(ranked[: max(5, len(ranked) // 5)])
        collector, wanted = settings[COLLECTOR], settings[HEAP] * 2 ** rng.gauss(0, 0.5)
        heaps = encoding.space.by_name[HEAP].values
        heap = min(heaps, key=lambda size: abs(math.log(size / wanted)))
    return encoding.draw(rng, collector, heap, set_probability=rng.choice((0.05, 0.2, 0.4, 0.5)))


async def _measure_all(subject, seconds):
    started, rng = time.monotonic(), random.Random(0)
    trials = [await judged_trial(subject, []) for _ in range(3)]
    usual = statistics.median(trial.execution.wall_seconds for trial in trials)
    usage = BaselineUsage(
        heap_floor_bytes=round(1.5 * _live_set(trials)),
        heap_capacity_bytes=max(t.gc_summaries[1].heap_capacity_max_bytes for t in trials),
        peak_memory_bytes=max(trial.execution.peak_memory_bytes for trial in trials),
    )
    space = build_space(HOTSPOT, make_config(**LOWER_CEILING), subject.profile, usage)
    measured = []
    while (elapsed := time.monotonic() - started) < seconds:
        if len(trials) % _BASELINE_EVERY == 0:
            trials.append(await judged_trial(subject, []))
        encoding = Encoding(HOTSPOT.load_space(space), round(1.5 * _live_set(trials)))
        is_focused = elapsed > seconds / 2 and rng.random() < _FOCUSED_SHARE
        settings = _draw(encoding, rng, measured, is_focused)
        flags = launch_spec(HOTSPOT, settings, space, subject.profile).flags
        trials.append(await judged_trial(subject, flags, DEADLINE_RATIO * usual))
        if trials[-1].validity.valid:
            measured.append((settings, trials[-1].validity.metrics))
    return trials


def _write(name, profile, trials):
    with (LANDSCAPES / f"{name}.csv").open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["outcome", *EXECUTION_FIGURES, *LOG_FIGURES, "flags"])
        for trial in trials:
            log = trial.gc_summaries.get(1, GcSummary())
            figures = [getattr(trial.execution, figure) for figure in EXECUTION_FIGURES]
            figures += [getattr(log, figure) for figure in LOG_FIGURES]
            outcome = "ok" if trial.validity.valid else invalid_reason_name(trial.validity)
            flags = " ".join(trial.execution.requested_flags)
            writer.writerow([outcome, *(f"{figure:.5g}" for figure in figures), flags])
    for unused in profile.flags.keys() - {*CATALOGUE, *SELECTORS.values()}:
        del profile.flags[unused]
    profile.ClearField("java_home")
    profile.main = name
    document = json_format.MessageToDict(profile, preserving_proto_field_name=True)
    (LANDSCAPES / f"{name}.json").write_text(json.dumps(document, sort_keys=True) + "\n")


async def record(name, seconds):
    with tempfile.TemporaryDirectory() as folder:
        subject = RealSubject(PROGRAMS[name](Path(folder)), Path(folder))
        await subject.probe()
        trials = await _measure_all(subject, seconds)
    _write(name, subject.profile, trials)
    print(f"{name}: {len(trials)} runs, {sum(t.validity.valid for t in trials)} valid", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", default=list(PROGRAMS))
    parser.add_argument("--minutes", type=float, default=8, help="for each program")
    options = parser.parse_args()
    for name in options.programs:
        asyncio.run(record(name, 60 * options.minutes))


if __name__ == "__main__":
    main()
