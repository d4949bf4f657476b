"""How long the fleet takes to recover from kill -9 of a scheduler, and of an executor.

    python -m benchmarks.failover [--kills 10]

Every service is a process of its own, and the subject is a real JVM.
"""

import argparse
import asyncio
import random
import shutil
import statistics
import sys
import tempfile
from importlib import resources
from pathlib import Path

from tests.support.failover import Grid
from tests.support.redis_server import RedisServer

MAX_SCHEDULER_SECONDS = 2
EXECUTOR_KILL_COUNT = 3
COMMAND = [shutil.which("java"), "-jar", str(resources.files("groningen") / "demo/visits.jar")]


async def measure(kill_count):
    schedulers, executors = [], []
    for round_number in range(EXECUTOR_KILL_COUNT):
        with tempfile.TemporaryDirectory() as scratch, RedisServer() as redis:
            async with Grid(Path(scratch), redis.url, COMMAND) as grid:
                await grid.start()
                for _ in range(0 if round_number else kill_count):
                    # At any moment between two renewals, and after the newcomer has its share.
                    await asyncio.sleep(random.uniform(1, 2))
                    schedulers.append(await grid.kill_scheduler())
                    await grid.add_console()
                executors.append(await grid.kill_executor())
    for what, seconds in (("scheduler", schedulers), ("executor", executors)):
        print(
            f"{what}: median {statistics.median(seconds):.2f} s, "
            f"{min(seconds):.2f} to {max(seconds):.2f}, of {len(seconds)} kills"
        )
    return 0 if max(schedulers) < MAX_SCHEDULER_SECONDS else 1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=10)
    return asyncio.run(measure(parser.parse_args().kills))


if __name__ == "__main__":
    sys.exit(main())
