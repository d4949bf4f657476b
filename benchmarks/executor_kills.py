"""Kills the executor of three managed canaries at random moments, and watches them from outside.

python -m benchmarks.executor_kills [--kills 50] [--seed 1] [--keep DIR]

The process that is killed runs the executor's managed driver on a real Redis, and gives it one
block after another with no search between them. So most kills fall among restarts.
"""

import argparse
import asyncio
import contextlib
import itertools
import multiprocessing
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from groningen.config.defaults import with_defaults
from groningen.config.groups import Canaries, resolve
from groningen.errors import MeasurementError
from groningen.launcher.files import SubjectFiles, is_on_own_flags
from groningen.services.executor.drivers.managed.driver import ManagedDriver
from groningen.services.executor.server.health import probe_failure
from groningen.store import open_store
from groningen.v1.executor_pb2 import TrialSpec
from groningen.v1.jvm_pb2 import ExperimentArgs, JvmProfile
from groningen.v1.trial_pb2 import Trial
from tests.support.canaries import OWN_FLAGS, Service, Traffic
from tests.support.redis_server import RedisServer

SERVER = Path(__file__).parent.parent / "tests/support/Server.java"
FLAGS = [*OWN_FLAGS, "-Dstart.millis=500"]
PROFILE = JvmProfile(main="Server", start_count=1, unified_logging=True)
# Whether a restart command is used, the healthy minimum, and how many may restart at once.
SETUPS = [(False, 2, 3), (True, 2, 3), (False, 1, 1), (True, 1, 1)]
SERVICE_COUNT = 4
UNATTENDED_SECONDS = 3
WINDOW_SECONDS = 1
# A kill comes within that time of the start of one of the executor's first few trials.
MAX_TRIAL_COUNT, MAX_SECONDS_TO_KILL = 4, 2
RETURNING_SHARE, MAX_SECONDS_TO_RETURN = 0.4, 6
PATIENCE_SECONDS = 900
POLL_SECONDS = 0.25


async def run_trial(driver, config, number, index, flags):
    trial = Trial(pipeline_id="p", number=number, subject_index=index)
    args = ExperimentArgs(flags=flags)
    request = TrialSpec(trial=trial, config=config, args=args, profile=PROFILE)
    # A trial is lost if the executor is held up past its deadline, and the next block follows.
    with contextlib.suppress(MeasurementError):
        subject, has_passed = await driver.start(request, lambda *news: None), False
        try:
            while await probe_failure(subject.server, "/"):
                await subject.wait(POLL_SECONDS)
            await subject.finish_restart()
            has_passed = not await subject.wait(WINDOW_SECONDS)
        finally:
            await subject.release(has_passed)
            subject.discard()


async def run_blocks(folder, config, redis_url, seed):
    chance, numbers = random.Random(seed), itertools.count(1)
    async with open_store(redis_url) as store:
        driver = ManagedDriver(folder, store)
        while True:
            chosen = chance.sample(range(3), Canaries(config, 3).candidate_count)
            arms = [[f"-Xmx{chance.randrange(40, 90)}m"] * (index in chosen) for index in range(3)]
            trials = (run_trial(driver, config, next(numbers), *arm) for arm in enumerate(arms))
            await asyncio.gather(*trials)


def execute(*arguments):
    asyncio.run(run_blocks(*arguments))


def until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("the canaries are stuck")
        time.sleep(POLL_SECONDS)


def await_trials(service, count, executor):
    seen = set(service.settings.glob("*.trial-*"))
    wanted = len(seen) + count

    def have_begun():
        if not executor.is_alive():
            raise ChildProcessError("the executor has failed by itself")
        seen.update(service.settings.glob("*.trial-*"))
        return len(seen) >= wanted

    until(have_begun)


def state_of(service):
    files = (SubjectFiles(service.settings / str(index)) for index in range(service.count))
    reports = [report for each in files if (report := each.running())]
    return {
        "kills": 1,
        "during a restart": any(service.settings.glob("*.permit-*")),
        "with a candidate running": any(each.flags for each in reports),
        "with two or more in a trial": sum(not is_on_own_flags(each) for each in reports) > 1,
    }


def config_of(service, setup):
    by_command, least, most = setup
    managed = {"min_healthy_count": least, "max_restarting_count": most}
    managed["unattended_time"] = {"seconds": UNATTENDED_SECONDS}
    server = {"ready_timeout": {"seconds": 60}, "poll_interval": {"seconds": 1}}
    config = service.config(by_command=by_command, managed=managed, server=server)
    return resolve(with_defaults(config))[0].config


def kill_repeatedly(folder, setup, kill_count, seed, redis_url):
    """Kill the executor repeatedly. Return the fewest subjects ever serving, and event counts."""
    chance, counts, started = random.Random(seed), Counter(), time.monotonic()
    folder.mkdir()
    arguments = ["-cp", str(folder.parent), "Server"]
    with (
        Service(folder, 3, shutil.which("java"), arguments, FLAGS) as service,
        Traffic(service, pause_seconds=0.1) as traffic,
    ):
        config = config_of(service, setup)
        for number in range(1, kill_count + 1):
            given = (folder, config, redis_url, chance.random())
            executor = multiprocessing.get_context("forkserver").Process(target=execute, args=given)
            with contextlib.ExitStack() as stack:
                executor.start()
                stack.callback(executor.join)
                stack.callback(executor.kill)
                await_trials(service, chance.randint(1, MAX_TRIAL_COUNT), executor)
                time.sleep(chance.uniform(0, MAX_SECONDS_TO_KILL))
            counts.update(state_of(service))
            if chance.random() < RETURNING_SHARE and number < kill_count:
                counts["followed by an early return"] += 1
                time.sleep(chance.uniform(0, MAX_SECONDS_TO_RETURN))
            else:
                # A restart command that it has left running may yet begin a trial.
                time.sleep(UNATTENDED_SECONDS)
                until(service.is_restored)
            print(f"{folder.name}, kill {number}: {traffic.min_serving} served", file=sys.stderr)
        counts["restarts"] = sum(map(service.start_count, range(3))) - 3
    counts.update(samples=traffic.round_count, seconds=round(time.monotonic() - started))
    return traffic.min_serving, counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a new folder for the logs")
    options = parser.parse_args()
    # Executors are forked from a process that has done their imports, so one can be back at once.
    multiprocessing.set_forkserver_preload([ManagedDriver.__module__, Service.__module__])
    with (
        tempfile.TemporaryDirectory() as scratch,
        RedisServer() as redis,
        ProcessPoolExecutor(SERVICE_COUNT) as pool,
    ):
        folder = (options.keep or Path(scratch)).absolute()
        subprocess.run(["javac", "-nowarn", "-d", folder, SERVER], check=True)
        runs = []
        for number, setup in zip(range(SERVICE_COUNT), itertools.cycle(SETUPS)):
            count, seed = (
                len(range(number, options.kills, SERVICE_COUNT)),
                f"{options.seed} {number}",
            )
            runs.append(
                (
                    setup,
                    pool.submit(
                        kill_repeatedly, folder / str(number), setup, count, seed, redis.url
                    ),
                )
            )
    total, is_kept = Counter(), True
    for (by_command, least, most), run in runs:
        fewest, counts = run.result()
        total.update(counts)
        is_kept &= fewest >= max(least, 3 - most)
        how = "command" if by_command else "launcher"
        print(f"by {how}, {most} at once, minimum {least}: never fewer than {fewest} served")
    print(", ".join(f"{name}: {count}" for name, count in total.items()))
    return not is_kept


if __name__ == "__main__":
    sys.exit(main())
