"""Checks H2 against its model, on inputs that the model never saw: with a delay, and unchanged.

python -m benchmarks.tracing.delays FOLDER [--seed 1] [--unchanged 20]
"""

import argparse
import collections
import random
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

import numpy as np

from benchmarks.tracing import h2
from groningen.tracing.table_csv import read_csv
from groningen.v1.trace_pb2 import TRACING_FULL, TRACING_NONE

# Of the mean run's time.
SIZES = (0.10, 0.20, 0.35, 0.60, 1.00)
TIERS = ("high", "middle", "low")
INPUT_COUNT = 10
# A shorter wait would be mostly the reading of the clock.
MIN_NANOSECONDS = 500


def victims(folder, seed):
    """Choose methods to delay, from three tiers of how closely their calls follow the run time."""
    table = read_csv((folder / "runs.csv").read_bytes())
    full, draw = table.traced_as(TRACING_FULL), random.Random(seed)
    seconds = statistics.mean(table.traced_as(TRACING_NONE).seconds)
    tiers = collections.defaultdict(list)
    for name, calls in zip(full.methods, full.calls.T, strict=True):
        nanoseconds = 1e9 * seconds / calls.mean() if calls.all() else 0
        if SIZES[0] * nanoseconds >= MIN_NANOSECONDS and "<clinit>" not in name:
            closeness = abs(np.corrcoef(calls, full.seconds)[0, 1]) if np.ptp(calls) else 0
            tiers[TIERS[min(2, int(3 * (1 - closeness)))]].append((name, nanoseconds))
    for tier in TIERS:
        for size, (name, nanoseconds) in zip(SIZES, draw.sample(tiers[tier], 5), strict=True):
            yield tier, size, name, round(size * nanoseconds)


def check(folder, name, jar):
    inputs = h2.write_inputs(folder, name, INPUT_COUNT)
    own = [*inputs, "--output", f"{name}.csv", "--", *h2.command(folder, jar)]
    verdict = h2.trace(folder, name, "check", "model.json", *own)
    found = verdict["trace"]["check"]
    by_raw_times = found["raw_p_value"] <= 0.05 and found["raw_cliffs_delta"] >= 0.147
    return verdict, by_raw_times


def nearest_traced(folder, jar):
    java, *rest = h2.command(folder, jar, "model-0.sql")
    run = [java, "-Ddelay.traced=filter.txt", *rest]
    return subprocess.check_output(run, cwd=folder, text=True).strip()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda text: Path(text).absolute())
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--unchanged", type=int, default=20)
    options = parser.parse_args()
    folder, counts, jar = options.folder, collections.Counter(), options.folder / "slowed.jar"
    (folder / "filter.txt").write_text(h2.collect(folder)["selection"]["filter"])
    sources = Path(__file__).parent.glob("*.java")
    subprocess.run([h2.tool("javac"), "-d", folder, *sources], check=True)
    for index, (tier, size, method, nanoseconds) in enumerate(victims(folder, options.seed)):
        shutil.copy(h2.JAR, jar)
        inject = [h2.tool("java"), "-cp", f"{h2.JAR}:{folder}", "Inject", jar, method]
        subprocess.run([*inject, str(nanoseconds)], check=True)
        verdict, by_raw_times = check(folder, f"delay-{options.seed}-{index}", jar)
        suspects = [each["method"] for each in verdict["suspects"]]
        nearest = nearest_traced(folder, jar)
        rank = suspects.index(nearest) + 1 if nearest in suspects else 0
        is_detected = verdict["outcome"] == "REGRESSED"
        counts.update(detected=is_detected, named=is_detected and 0 < rank <= 3, raw=by_raw_times)
        found = f"{verdict['outcome']} {verdict['trace']['check']['change']:+.0%}"
        print(f"{tier} +{size:.0%} in {method}: {found}; {nearest} ranks {rank}", flush=True)
    outcomes = collections.Counter()
    for index in range(options.unchanged):
        verdict, by_raw_times = check(folder, f"unchanged-{options.seed}-{index}", h2.JAR)
        outcomes[verdict["outcome"]] += 1
        counts["raw alarms"] += by_raw_times
        print(f"unchanged: {verdict['outcome']}. {verdict['reason']}", flush=True)
    print(f"Of 15 delays: {dict(counts)}. Unchanged: {dict(outcomes)}")
    met = counts["detected"] >= 13 and counts["named"] >= 10 and outcomes["REGRESSED"] <= 2
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
