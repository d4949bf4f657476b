"""Counts the outcomes of checks of H2, unchanged and slowed, by resampling one set of real runs.

python -m benchmarks.tracing.checks FOLDER [--rounds 4] [--models 25] [--seed 1]

A resampled run takes its input's mean time, with the noise and the start-up time of a real run.
Noise is drawn in stretches of consecutive runs, so it keeps the host's short spells, but no drift
that is slower than the recording. A slowdown multiplies the times.
"""

import argparse
import collections
import itertools
import statistics
from copy import deepcopy
from pathlib import Path

import numpy as np

from benchmarks.tracing import h2
from groningen.config.defaults import with_defaults
from groningen.config.traces import DEFAULT_MARGIN, for_check
from groningen.tracing.check import check
from groningen.tracing.looks import Look, needs_more_runs
from groningen.tracing.model import fit_model
from groningen.tracing.table import Table
from groningen.tracing.table_csv import read_csv
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.verdict_pb2 import Outcome

# Methods that count the rows that a script adds, updates, deletes and groups.
FILTER = ";".join(
    [
        *(f"org.h2.mvstore.db.MVTable::{each}Row" for each in ("add", "update", "remove")),
        "org.h2.command.query.SelectGroups$Grouped::nextSource",
        "org.h2.command.query.SelectGroups::createRow",
    ]
)
MODEL_INPUT_COUNT, OTHER_INPUT_COUNT = 20, 10
SLOWDOWNS = (0, 0.1, 0.2)
CHECKS_PER_MODEL = 4
STRETCH = 10


def record(folder, round_count):
    """Run each script so many times with the filter, unless the folder has such runs already."""
    folder.mkdir(exist_ok=True)
    inputs = h2.write_inputs(folder, "model", MODEL_INPUT_COUNT + OTHER_INPUT_COUNT)
    options = ["--filter", FILTER, "--tracing", "filter", "--repeats", round_count]
    options += ["--output", "recorded.csv", "--", *h2.command(folder)]
    h2.trace(folder, "recorded", "collect", *inputs, *options)
    return read_csv((folder / "recorded.csv").read_bytes())


class Resampler:
    def __init__(self, recorded, seed):
        self.draw, self._recorded = np.random.default_rng(seed), recorded
        self.inputs, groups, sizes = np.unique(
            recorded.inputs, return_inverse=True, return_counts=True
        )
        logs = np.log(recorded.seconds)
        means = np.bincount(groups, logs) / sizes
        self._means = dict(zip(self.inputs, means, strict=True))
        # Deviations from an input's own mean understate the noise by this factor.
        self.noise = (logs - means[groups]) * np.sqrt(sizes / (sizes - 1))[groups]

    def rounds(self, inputs, slowdown=0):
        """Yield the table of all runs so far after each round of the inputs."""
        count, tables = len(self._recorded), []
        starts = (self.draw.integers(count) for _ in itertools.count())
        places = ((start + step) % count for start in starts for step in range(STRETCH))
        while True:
            order = [self._recorded.inputs.index(each) for each in self.draw.permutation(inputs)]
            tables.append(deepcopy(self._recorded.at(order)))
            for run, place in zip(tables[-1].runs, places, strict=False):
                run.seconds = np.exp(self._means[run.input] + self.noise[place]) * (1 + slowdown)
                run.startup_seconds = self._recorded.runs[place].startup_seconds
            yield Table.joined(tables)


def fitted(resampler, inputs):
    """Return the models of the fewest runs, and of as many as a trace makes by default."""
    trace = with_defaults(PipelineConfig(trace={"inputs": inputs, "fit_model": True})).trace
    models = []
    rounds = resampler.rounds(inputs)
    for table in itertools.islice(rounds, trace.repeat_count - 1, trace.max_repeat_count):
        models.append(fit_model(table))
        if not needs_more_runs(models[-1], DEFAULT_MARGIN):
            break
    return models[0], models[-1]


def checked(resampler, model, inputs, slowdown, adds_runs):
    """Return a check's outcome and its number of runs."""
    trace = for_check(PipelineConfig(trace={"inputs": inputs}), model).trace
    first, last = trace.repeat_count, trace.max_repeat_count if adds_runs else trace.repeat_count
    rounds = itertools.islice(resampler.rounds(inputs, slowdown), first - 1, last)
    for count, table in enumerate(rounds, first):
        if outcome := check(model, table, DEFAULT_MARGIN, look=Look(first, count, last)).outcome:
            break
    return Outcome.Name(outcome).removeprefix("OUTCOME_"), len(table)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda text: Path(text).absolute())
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--models", type=int, default=25)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    resampler = Resampler(record(options.folder, options.rounds), options.seed)
    print(f"A run's time varies by {resampler.noise.std():.1%}.", flush=True)
    results, model_run_counts = collections.defaultdict(list), []
    for _ in range(options.models):
        shuffled = resampler.draw.permutation(resampler.inputs).tolist()
        inputs = {"own": shuffled[:MODEL_INPUT_COUNT], "other": shuffled[MODEL_INPUT_COUNT:]}
        models = dict(zip((False, True), fitted(resampler, inputs["own"]), strict=True))
        model_run_counts.append(models[True].fit.run_count)
        for case in itertools.product(inputs, SLOWDOWNS, models):
            kind, slowdown, adds_runs = case
            results[case] += [
                checked(resampler, models[adds_runs], inputs[kind], slowdown, adds_runs)
                for _ in range(CHECKS_PER_MODEL)
            ]
    print(f"A model has {statistics.mean(model_run_counts):.0f} runs by default.")
    for (kind, slowdown, adds_runs), found in results.items():
        outcomes, run_counts = zip(*found, strict=True)
        shares = [f"{e} {outcomes.count(e) / len(found):.0%}" for e in sorted(set(outcomes))]
        case = f"{kind} inputs, {slowdown:+.0%}, {'by default' if adds_runs else '--repeats 1'}"
        print(f"{case}: {', '.join(shares)}; {statistics.mean(run_counts):.0f} runs")


if __name__ == "__main__":
    main()
