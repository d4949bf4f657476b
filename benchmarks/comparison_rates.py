"""How often simulated comparisons raise a false alarm, and how often they catch a slowdown.

python -m benchmarks.comparison_rates [--comparisons 1000]
"""

import argparse
import collections
import math
import random
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

from groningen.formatting.verdicts import format_outcome
from groningen.sizes import MIB
from tests.support.simulation import Subject, simulate_comparison


class Scenario(NamedTuple):
    slowdown: float
    noise: float
    drift: float = 0.0
    # Of Student's t, which the noise follows; the fewer, the heavier its tails.
    degrees_of_freedom: float = 1000
    outlier_share: float = 0.0


SCENARIOS = {
    "equal, 3% noise": Scenario(0, 0.03),
    "equal, 3% noise, drift, heavy tails": Scenario(0, 0.03, 0.04, 3),
    "equal, 15% noise, drift, heavy tails, outliers": Scenario(0, 0.15, 0.04, 3, 0.05),
    "5% slower, 3% noise": Scenario(0.05, 0.03),
    "5% slower, 3% noise, slow drift, heavy tails": Scenario(0.05, 0.03, 0.01, 3),
}


def run_one(scenario, seed):
    rng, freedom = random.Random(seed), scenario.degrees_of_freedom

    def noise():
        """Return a random factor with heavy tails and the scenario's standard deviation."""
        draw = rng.gauss() / math.sqrt(rng.gammavariate(freedom / 2, 2) / (freedom - 2))
        return math.exp(scenario.noise * draw)

    def measure(trial):
        """Add independent noise to five metrics, and slow only the "after" arm's wall time."""
        execution, log = trial.execution, trial.gc_summaries[1]
        execution.wall_seconds *= noise() * (1 + scenario.slowdown * (trial.arm_id == "after"))
        execution.cpu_seconds *= noise()
        execution.peak_memory_bytes = round(execution.peak_memory_bytes * noise())
        log.allocated_bytes = round(900 * MIB * noise())
        log.heap_after_max_bytes = round(50 * MIB * noise())

    subject = Subject(
        time_noise=0,
        memory_noise=0,
        drift=scenario.drift,
        outlier_share=scenario.outlier_share,
        tamper=measure,
    )
    verdict = simulate_comparison(subject, seed, after={"label": "new"}).group.verdict
    return format_outcome(verdict.outcome), verdict.block_count


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--comparisons", type=int, default=1000)
    count, all_met = parser.parse_args().comparisons, True
    for name, scenario in SCENARIOS.items():
        with ProcessPoolExecutor() as pool:
            results = list(pool.map(run_one, [scenario] * count, range(count), chunksize=10))
        outcomes = collections.Counter(outcome for outcome, _ in results)
        if scenario.slowdown:
            met = outcomes["REGRESSED"] >= 0.9 * count
        else:
            met = outcomes["REGRESSED"] + outcomes["IMPROVED"] <= 0.05 * count
        all_met &= met
        blocks = statistics.mean(block_count for _, block_count in results)
        print(f"{name}: {dict(outcomes)}, {blocks:.0f} blocks: {'met' if met else 'MISSED'}")
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
