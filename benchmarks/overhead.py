"""What Groningen adds to each trial: a whole `tune`, start-up included, beside plain runs.

python -m benchmarks.overhead [--trials 120]
"""

import argparse
import asyncio
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from groningen.cli.demo import JAR
from groningen.client import AsyncClient
from groningen.host import embedded_services
from groningen.jvm.candidates import BASELINE
from groningen.state_folder import lock_state_folder
from tests.support.processes import GRONINGEN

COMMAND = ["java", "-jar", str(JAR)]
TARGET_SECONDS = 0.150
PLAIN_RUN_COUNT = 15


def timed(command):
    started = time.perf_counter()
    output = subprocess.run(command, check=True, capture_output=True).stdout
    return time.perf_counter() - started, output


async def stored_trials(folder, pipeline_id):
    with lock_state_folder(folder) as state:
        async with embedded_services(state, None) as address, AsyncClient(address) as client:
            return [trial async for trial in client.trials(pipeline_id)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=120)
    options = parser.parse_args()
    plain = [timed(COMMAND)[0] for _ in range(PLAIN_RUN_COUNT)]
    with tempfile.TemporaryDirectory() as folder:
        tune = [GRONINGEN, "tune", "--json", "--state", folder, "--max-trials", str(options.trials)]
        total, verdict = timed([*tune, "--", *COMMAND])
        trials = asyncio.run(stored_trials(Path(folder), json.loads(verdict)["pipeline_id"]))
    plain += [timed(COMMAND)[0] for _ in range(PLAIN_RUN_COUNT)]

    around = (total - sum(trial.execution.wall_seconds for trial in trials)) / len(trials)
    watched = statistics.median(t.execution.wall_seconds for t in trials if t.arm_id == BASELINE)
    unwatched = statistics.median(plain)
    overhead = around + watched - unwatched
    print(f"{len(trials)} trials in {total:.1f} s")
    print(f"around a trial: {1000 * around:.0f} ms")
    print(f"within a trial: {1000 * watched:.0f} ms watched, {1000 * unwatched:.0f} ms plain")
    print(
        f"overhead: {1000 * overhead:.0f} ms a trial, {overhead / unwatched:.2f} of a plain run "
        f"(target: under {1000 * TARGET_SECONDS:.0f} ms)"
    )
    return 0 if overhead < TARGET_SECONDS else 1


if __name__ == "__main__":
    sys.exit(main())
