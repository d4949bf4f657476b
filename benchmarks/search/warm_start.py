"""What a warm start saves after a small change to a program, and costs after a large one.

    python -m benchmarks.search.warm_start [--seeds 30]

The earlier program is a landscape fitted to every other recorded run. The changed one is fitted to
the rest, with 15% more data and time. A stale start is from another program's pipeline.
"""

import argparse
import asyncio
import functools
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from benchmarks.search.compare import DEVELOPED_ON
from benchmarks.search.contest import arena, seeds
from benchmarks.search.contestants import run_ours
from groningen.services.console.conductor.tune.history import search_history

COUNTS = (5, 9, 14, 19, 29)
_EARLIER_TRIAL_COUNT = 30
_GROWTH = 1.15


def _arenas(program):
    other = DEVELOPED_ON[DEVELOPED_ON.index(program) - 1]
    before, unrelated = arena(program, "balanced", half=0), arena(other, "balanced", half=0)
    return before, unrelated, arena(program, "balanced", half=1, growth=_GROWTH)


async def _cold_warm_stale(program, seed):
    *sources, changed = _arenas(program)
    histories = [None]
    for source in sources:
        _, state = await run_ours(source.task, source.host(-seed - 1), seed, [_EARLIER_TRIAL_COUNT])
        histories.append(search_history(state))
    return [
        changed.shares((await run_ours(changed.task, changed.host(seed), seed, COUNTS, each))[0])
        for each in histories
    ]


def _play(program, seed):
    return asyncio.run(_cold_warm_stale(program, seed))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=30)
    seed_count = parser.parse_args().seeds
    means = {}
    for program in DEVELOPED_ON:
        _arenas(program)
        with ProcessPoolExecutor() as pool:
            means[program] = np.mean(
                list(pool.map(functools.partial(_play, program), seeds(seed_count))), 0
            )
    means["mean"] = np.mean(list(means.values()), axis=0)
    for program, rows in means.items():
        print(f"{program:10}" + "".join(f"{count:7}" for count in COUNTS))
        for name, row in zip(("cold", "warm", "stale"), rows, strict=True):
            print(f"  {name:8}" + "".join(f"{share:7.3f}" for share in row))


if __name__ == "__main__":
    main()
