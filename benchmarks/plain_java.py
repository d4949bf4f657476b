"""Checks a verdict with no part of Groningen: paired runs of plain `java`, with and without flags.

    python -m benchmarks.plain_java VERDICT.json [--pairs 60]

VERDICT.json is the output of `groningen tune --json -- java ...`. Run it in the same folder.
"""

import argparse
import json
import math
import random
import statistics
import subprocess
import time
from pathlib import Path

from scipy import stats


def run(command):
    """Run the command, and return its wall seconds and peak resident megabytes.

    It runs under GNU time, since a direct child would start with this process's size as its peak.
    """
    started = time.perf_counter()
    timed = ["/usr/bin/time", "--format", "%M", *command]
    result = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
    return time.perf_counter() - started, int(result.stderr.split()[-1]) / 1024


def report(name, unit, before, after):
    ratios = [math.log(b / a) for a, b in zip(before, after, strict=True)]
    low, high = stats.ttest_1samp(ratios, 0).confidence_interval()
    print(
        f"{name}: {statistics.geometric_mean(before):.2f} -> "
        f"{statistics.geometric_mean(after):.2f} {unit}, "
        f"{math.expm1(statistics.mean(ratios)):+.1%} "
        f"(95% interval {math.expm1(low):+.1%} to {math.expm1(high):+.1%}); "
        f"the baseline varies by {statistics.stdev(map(math.log, before)):.1%}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("verdict", type=Path)
    parser.add_argument("--pairs", type=int, default=60)
    options = parser.parse_args()
    verdict = json.loads(options.verdict.read_text())
    baseline = verdict["tested"]["command"]
    kept = [argument for argument in baseline[1:] if argument not in verdict["replaced_flags"]]
    commands = {"before": baseline, "after": [baseline[0], *verdict["flags"], *kept]}

    results = {"before": [], "after": []}
    order = random.Random(0)
    for _ in range(options.pairs):
        for arm in order.sample(list(commands), 2):
            results[arm].append(run(commands[arm]))
    print(verdict["outcome"], *verdict["flags"])
    for index, (name, unit) in enumerate([("wall time", "s"), ("peak RSS", "MB")]):
        report(name, unit, *([each[index] for each in results[arm]] for arm in commands))


if __name__ == "__main__":
    main()
