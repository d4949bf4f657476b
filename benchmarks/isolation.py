"""The spread of a real JVM's trial times beside a CPU hog, with and without isolation.

python -m benchmarks.isolation [SECONDS]

It needs two CPUs, and the privilege to create cgroups. An isolated trial has half the CPUs, and so
has an isolated hog. Each round runs every case once, in random order, and the hog's strength
changes from round to round. The JVM has the same flags throughout.
"""

import asyncio
import contextlib
import itertools
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

from groningen.cli.commands.demo import JAR
from groningen.processes import limits
from groningen.processes.kept import KeptProcess
from groningen.scoring.measuring import was_disturbed
from groningen.services.executor.drivers.command.driver import CommandDriver
from groningen.v1.executor_pb2 import TrialSpec
from tests.support.simulation import make_config

SECONDS = 200
HALF = limits.cpu_count() // 2
JOB = ["java", "-XX:+UseSerialGC", "-Xmx256m", f"-XX:ActiveProcessorCount={HALF}", "-jar", str(JAR)]
NONE, TRIAL, OUTSIDE = "none", "another trial", "outside Groningen"
CASES = list(itertools.product((NONE, TRIAL, OUTSIDE), (False, True)))


class Bench:
    def __init__(self, folder):
        self.driver = CommandDriver(Path(folder))
        self._folder = folder
        self._numbers = itertools.count(1)

    async def measure(self, hog, is_isolated, spinner_count):
        spinners = ["sh", "-c", "while :; do :; done & " * spinner_count + "wait"]
        async with contextlib.AsyncExitStack() as stack:
            if hog == TRIAL:
                await self._start(stack, spinners, is_isolated)
            elif hog == OUTSIDE:
                stack.push_async_callback((await KeptProcess.start(spinners, cwd=self._folder)).end)
            subject = await self._start(stack, JOB, is_isolated)
            await subject.wait(60)
            await subject.restore()
            execution = subject.collect()
        assert execution.exit_status == 0, execution
        return execution

    async def _start(self, stack, args, is_isolated):
        config = make_config(
            command={"args": args, "working_directory": self._folder},
            placement={"cpu_count": HALF * is_isolated},
        )
        trial = {"pipeline_id": "bench", "number": next(self._numbers)}
        request = TrialSpec(trial=trial, config=config)
        subject = await self.driver.start(request, lambda *news: None)
        stack.callback(subject.discard)
        stack.push_async_callback(subject.restore)
        return subject


async def main(seconds):
    rng, executions = random.Random(1), {case: [] for case in CASES}
    end = time.monotonic() + seconds
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(folder)
        while time.monotonic() < end or len(executions[CASES[0]]) < 2:
            spinner_count = rng.randint(1, 4 * HALF)
            for case in rng.sample(CASES, len(CASES)):
                executions[case].append(await bench.measure(*case, spinner_count))
        await bench.driver.close()

    print("| Hog | Isolated | Mean | Standard deviation | Range | Flagged |")
    print("| --- " * 6 + "|")
    for (hog, is_isolated), seen in executions.items():
        times = [each.wall_seconds for each in seen]
        mean, deviation = statistics.mean(times), statistics.stdev(times)
        flagged = f"{sum(map(was_disturbed, seen))} of {len(seen)}"
        print(
            f"| {hog} | {'yes' if is_isolated else 'no'} | {mean:.2f} s "
            f"| {deviation:.3f} s ({deviation / mean:.1%}) "
            f"| {min(times):.2f} to {max(times):.2f} s | {flagged} |"
        )


if __name__ == "__main__":
    asyncio.run(main(float(sys.argv[1]) if sys.argv[1:] else SECONDS))
