"""What each part of the search adds: the same contest with that part taken out.

    python -m benchmarks.search.parts [--seeds 30] [--goal balanced] [--trials 50] [PART...]

Values are shares of the best recorded flags', averaged over the programs. The other columns are
of a whole search, to its end or `--trials`: its trials, their time in baseline runs, and the flags
in its answer.
"""

import argparse
import asyncio
import contextlib
import functools
import math
import random
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from unittest import mock

import numpy as np

from benchmarks.search.compare import DEVELOPED_ON
from benchmarks.search.contest import arena, seeds
from benchmarks.search.contestants import run_ours
from groningen.hotspot.flags import HEAP
from groningen.hotspot.tuning.layout import Layout
from groningen.hotspot.tuning.space import HotSpotSpace
from groningen.services.hypothesizer import guided, proposal, ranking, surrogate
from groningen.services.hypothesizer.chromosomes import Encoding

_STEADY_TIME = replace(surrogate._TIME, drifts=(0.0,))


def _random_starts(space, history):
    encoding = Encoding(space, history.heap_floor_bytes)
    rng = random.Random(history.config.search.seed)
    return [encoding.draw(rng, each) for each in 2 * space.branches]


def _random_scores(model, arms):
    return 1 + np.random.default_rng(len(model.history.observations)).random(len(arms))


def _young_is_a_third(layout, settings, sizes=Layout.sizes):
    return sizes(layout, settings)[0], settings[HEAP] / 3


def _top(model, arms, scores, count, max_repeats):
    return [arms[index] for index in np.argsort(-scores)[:count]]


WITHOUT = {
    "nothing": [],
    "starts from the log": [(HotSpotSpace, "starts", _random_starts)],
    "screening offspring": [(guided, "expected_improvement", _random_scores)],
    "the young generation's size": [(Layout, "sizes", _young_is_a_third)],
    "drift": [(surrogate, "_PRIORS", surrogate._PRIORS | {"wall_time": _STEADY_TIME})],
    "varied batches": [(guided, "diverse_batch", _top)],
    "stopping": [(guided, "_MIN_IMPROVEMENT", 0), (proposal, "_is_stagnant", lambda _: False)],
    "dropping flags": [(ranking, "simplified", lambda _, settings, *__: settings)],
}


def _play(part, goal, counts, program, seed):
    place = arena(program, goal)
    with contextlib.ExitStack() as patches:
        for patch in WITHOUT[part]:
            patches.enter_context(mock.patch.object(*patch))
        answers, state = asyncio.run(run_ours(place.task, place.host(seed), seed, counts))
    seconds = sum(trial.execution.wall_seconds for trial in state.trials)
    runs = seconds / math.exp(place.task.baseline["wall_time"])
    return [*place.shares(answers), len(state.trials), runs, len(answers[-1])]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--trials", type=int, default=50)
    parser.add_argument("--goal", default="balanced")
    parser.add_argument("parts", nargs="*", default=list(WITHOUT))
    options = parser.parse_args()
    counts = (15, 30, options.trials)
    games = [(program, seed) for program in DEVELOPED_ON for seed in seeds(options.seeds)]
    for program in DEVELOPED_ON:
        arena(program, options.goal)
    print(
        f"{'without':28}", *(f"{each:>6}" for each in (*counts, "trials", "time", "flags", "error"))
    )
    with ProcessPoolExecutor() as pool:
        for part in options.parts:
            play = functools.partial(_play, part, options.goal, counts)
            rows = np.array(list(pool.map(play, *zip(*games, strict=True), chunksize=5)))
            means, error = rows.mean(axis=0), rows[:, 1].std() / math.sqrt(len(rows))
            figures = [f"{each:6.3f}" for each in means[:3]] + [
                f"{each:6.1f}" for each in means[3:]
            ]
            print(f"{part:28}", *figures, f"{error:6.3f}", flush=True)


if __name__ == "__main__":
    main()
