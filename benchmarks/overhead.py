"""What Groningen adds to each trial.

    python -m benchmarks.overhead [--trials 120] [--pairs 40]

Around a trial: the time of a whole `tune`, start-up included, in which its program wasn't running.
Within a trial: what logging and watching add to a run, in pairs with plain runs.
"""

import argparse
import asyncio
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.search.real_subject import RealSubject, judged_trial
from groningen.cli.commands.demo import JAR
from groningen.client import AsyncClient
from groningen.host import embedded_services
from groningen.state_folder import lock_state_folder
from tests.support.processes import GRONINGEN

COMMAND = ["java", "-jar", str(JAR)]
TARGET_SECONDS = 0.150


def timed(command):
    started = time.perf_counter()
    output = subprocess.run(command, check=True, capture_output=True).stdout
    return time.perf_counter() - started, output


async def stored_trials(folder, pipeline_id):
    with lock_state_folder(folder) as state:
        async with embedded_services(state, None) as hosted, AsyncClient(hosted.address) as client:
            return [trial async for trial in client.trials(pipeline_id)]


async def paired_seconds(folder, pair_count):
    """Return the durations of pairs of runs, one plain and one monitored by Groningen."""
    subject, order, pairs = RealSubject(COMMAND, folder), random.Random(0), []
    await subject.probe()
    for _ in range(pair_count):
        seconds = {}
        for is_watched in order.sample([False, True], 2):
            if is_watched:
                seconds[is_watched] = (await judged_trial(subject, [])).execution.wall_seconds
            else:
                seconds[is_watched] = timed(COMMAND)[0]
        pairs.append((seconds[False], seconds[True]))
    return pairs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=120)
    parser.add_argument("--pairs", type=int, default=40)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        tune = [GRONINGEN, "tune", "--json", "--state", folder, "--max-trials", str(options.trials)]
        total, verdict = timed([*tune, "--", *COMMAND])
        trials = asyncio.run(stored_trials(Path(folder), json.loads(verdict)["pipeline_id"]))
    with tempfile.TemporaryDirectory() as folder:
        pairs = asyncio.run(paired_seconds(Path(folder), options.pairs))

    around = (total - sum(trial.execution.wall_seconds for trial in trials)) / len(trials)
    added = [watched - plain for plain, watched in pairs]
    within, error = statistics.mean(added), statistics.stdev(added) / len(added) ** 0.5
    unwatched = statistics.median(plain for plain, _ in pairs)
    overhead = around + within
    print(f"{len(trials)} trials in {total:.1f} s")
    print(f"around a trial: {1000 * around:.0f} ms")
    print(
        f"within a trial: {1000 * within:.0f} ± {1000 * error:.0f} ms, on {1000 * unwatched:.0f} ms"
    )
    print(
        f"overhead: {1000 * overhead:.0f} ms a trial, {overhead / unwatched:.2f} of a plain run "
        f"(target: under {1000 * TARGET_SECONDS:.0f} ms)"
    )
    return 0 if overhead < TARGET_SECONDS else 1


if __name__ == "__main__":
    sys.exit(main())
