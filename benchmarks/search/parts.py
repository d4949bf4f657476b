"""What each part of the search adds: whole searches, each with one part taken out.

    python -m benchmarks.search.parts [--seeds 20] [--goal balanced] [--held-out] [PART...]

The columns are the search's trials (median and most), the true gain of its answer as a share of
what a search of 200 trials finds (for each program, then the mean and its standard error), the
share of answers that are truly no slower than the baseline, and the flags in an answer.
"""

import argparse
import asyncio
import contextlib
import functools
import math
from concurrent.futures import ProcessPoolExecutor
from unittest import mock

import numpy as np

from benchmarks.search.compare import DEVELOPED_ON, HELD_OUT
from benchmarks.search.contest import arena, seeds
from benchmarks.search.contestants import run_ours
from groningen.hotspot.tuning.prediction import Predictor
from groningen.hotspot.tuning.space import HotSpotSpace
from groningen.scoring.metrics import WALL_TIME
from groningen.services.hypothesizer import acquisition, guided, ranking, surrogate
from groningen.v1.trial_pb2 import PURPOSE_SEARCH

_LONG_TRIAL_COUNT = 200


def _unpredicted(predictor, settings, features=Predictor.features):
    return features(predictor, settings)._replace(logarithms={}, gc_overheads={})


def _pauses_in_the_time(predictor, settings, features=Predictor.features):
    own = features(predictor, settings)
    whole = {name: own.logarithms[name] + each for name, each in own.gc_overheads.items()}
    return own._replace(logarithms={**own.logarithms, **whole})


def _top(model, arms, scores, count, max_repeats):
    return [arms[index] for index in np.argsort(-scores)[:count]]


def _if_within_the_limits(estimates, *_):
    return estimates.feasibility()


WITHOUT = {
    "nothing": [],
    "prediction": [(Predictor, "features", _unpredicted), (HotSpotSpace, "starts", lambda *_: [])],
    "covariate": [(surrogate, "TIME_METRICS", ()), (Predictor, "features", _pauses_in_the_time)],
    "stopping": [(guided, "_MIN_IMPROVEMENT", 0), (guided, "_MIN_IMPROVEMENT_SHARE", 0)],
    "later generations": [(guided, "_MAX_GENERATION_COUNT", 1)],
    "room": [(acquisition, "chance_of_passing", _if_within_the_limits)],
    "varied batches": [(guided, "diverse_batch", _top)],
    "dropping flags": [(ranking, "simplified", lambda _, settings, *__: settings)],
}


def _play(patches, goal, search, game):
    """Return a search's trials, its answer's true gain, if that is no slower, and its flags."""
    program, seed = game
    place = arena(program, goal)
    with contextlib.ExitStack() as stack:
        for patch in WITHOUT[patches]:
            stack.enter_context(mock.patch.object(*patch))
        (flags,), state = asyncio.run(
            run_ours(place.task, place.host(seed), seed, [_LONG_TRIAL_COUNT], **search)
        )
    logs = place.landscape.true_logs(flags)
    is_quick = logs is not None and logs[WALL_TIME] <= place.task.baseline[WALL_TIME]
    trial_count = sum(trial.purpose == PURPOSE_SEARCH for trial in state.trials)
    return trial_count, place.true_value(flags), is_quick, len(flags)


def _results(pool, part, goal, programs, seed_count, **search):
    """Return an array of `_play`'s results, by program and seed."""
    games = [(program, seed) for program in programs for seed in seeds(seed_count)]
    rows = list(pool.map(functools.partial(_play, part, goal, search), games))
    return np.array(rows, float).reshape(len(programs), seed_count, -1)


def _print_row(title, results, best):
    trials, gains, are_quick, flags = np.moveaxis(results, -1, 0)
    shares = gains / best[:, None]
    error = math.sqrt(shares.var(axis=1, ddof=1).mean() / shares.size)
    figures = [*shares.mean(axis=1), shares.mean(), error, are_quick.mean()]
    print(
        f"{title:18}{np.median(trials):7.0f}{trials.max():7.0f}",
        *(f"{each:6.2f}" for each in figures),
        f"{flags.mean():6.1f}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--long-seeds", type=int, default=4, help="of the searches of 200 trials")
    parser.add_argument("--goal", default="balanced")
    parser.add_argument("--held-out", action="store_true", help=f"also {HELD_OUT}")
    parser.add_argument("parts", nargs="*", default=list(WITHOUT))
    options = parser.parse_args()
    programs, goal = DEVELOPED_ON + [HELD_OUT] * options.held_out, options.goal
    for program in programs:
        arena(program, goal)
    columns = ("trials", "most", *programs, "mean", "error", "quick", "flags")
    print(f"{'without':18}", *(f"{each:>6}" for each in columns))
    with ProcessPoolExecutor() as pool:
        long = _results(
            pool, "nothing", goal, programs, options.long_seeds, stagnant_generation_count=0
        )
        best = long[:, :, 1].mean(axis=1)
        _print_row("(a long search)", long, best)
        for part in options.parts:
            _print_row(part, _results(pool, part, goal, programs, options.seeds), best)


if __name__ == "__main__":
    main()
