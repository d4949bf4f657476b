"""How often simulated pipelines end IMPROVED, when they should and when they shouldn't.

python -m benchmarks.verdict_rates [--pipelines 1000] [--only WORD]
"""

import argparse
import collections
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

from scipy import stats

from groningen.v1.trial_pb2 import PURPOSE_CONFIRMATION
from groningen.v1.verdict_pb2 import Outcome
from tests.support.simulation import Subject, only_with, simulate

GAIN = 1 / 1.1


@dataclass
class Scenario:
    subject: Subject
    goal: str
    is_better: bool


def parallel_gives(time, memory):
    return Subject(truth=only_with("UseParallelGC", time, memory))


SCENARIOS = {
    "no candidate better, 3% noise": Scenario(Subject(), "BALANCED", False),
    "no candidate better, 15% noise, drift, outliers": Scenario(
        Subject(time_noise=0.15, drift=0.04, outlier_share=0.05), "THROUGHPUT", False
    ),
    "less memory, but 5.1% slower": Scenario(parallel_gives(1.051, 0.5), "FOOTPRINT", False),
    "every candidate has less memory, but is 5.1% slower": Scenario(
        Subject(truth=lambda flags: (1.051, 0.5)), "FOOTPRINT", False
    ),
    "10% gain in time and memory": Scenario(parallel_gives(GAIN, GAIN), "BALANCED", True),
    "10% gain in time alone": Scenario(parallel_gives(GAIN, 1), "THROUGHPUT", True),
    "10% gain in memory alone": Scenario(parallel_gives(1, GAIN), "FOOTPRINT", True),
}


def run_one(name, seed):
    scenario = SCENARIOS[name]
    state = simulate(scenario.subject, seed, scoring={"goal": f"GOAL_{scenario.goal}"})
    outcome = Outcome.Name(state.group.verdict.outcome).removeprefix("OUTCOME_")
    return outcome, len(state.trials), sum(e.purpose == PURPOSE_CONFIRMATION for e in state.trials)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pipelines", type=int, default=1000)
    parser.add_argument("--only", default="", help="scenarios with this in their name")
    options = parser.parse_args()
    count, all_met = options.pipelines, True
    for name in [name for name in SCENARIOS if options.only in name]:
        with ProcessPoolExecutor() as pool:
            results = list(pool.map(run_one, [name] * count, range(count), chunksize=10))
        outcomes = collections.Counter(outcome for outcome, *_ in results)
        if SCENARIOS[name].is_better:
            target, met = "at least 90%", outcomes["IMPROVED"] >= 0.9 * count
        else:
            allowed = int(stats.binom.ppf(0.95, count, 0.05))
            target, met = f"at most {allowed}", outcomes["IMPROVED"] <= allowed
        all_met &= met
        trial_count, confirming = (statistics.mean(each[i] for each in results) for i in (1, 2))
        print(
            f"{name}: {outcomes['IMPROVED']} of {count} IMPROVED "
            f"({target}: {'met' if met else 'MISSED'}), {outcomes['UNCONFIRMED']} UNCONFIRMED, "
            f"{trial_count:.0f} trials on average, {confirming:.0f} of them to confirm",
            flush=True,
        )
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
