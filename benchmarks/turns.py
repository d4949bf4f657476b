"""The noise and the bias of turns, against runs one after the other and runs at once.

python -m benchmarks.turns [SECONDS [PROGRAM...]]

Each round runs one pair in every way, for each program and change, in random order. The programs
are those of the suite that write no file. The second table says how much of the noise between
plain runs of an unchanged program each covariate would explain.
"""

import asyncio
import itertools
import math
import random
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from benchmarks.suite.programs import PROGRAMS
from groningen.gclog import LogParser
from groningen.services.executor.cpu_turns import CpuTurns
from groningen.services.executor.drivers.command.driver import CommandDriver
from groningen.services.executor.isolation.topology import cpu_times
from groningen.v1.executor_pb2 import TrialSpec
from tests.support.simulation import make_config

SECONDS = 320
DEFAULT_PROGRAMS = ("demo", "h2")
G1, PARALLEL = ["-XX:+UseG1GC"], ["-XX:+UseParallelGC"]
CHANGES = {"none (G1)": (G1, G1), "G1 to Parallel": (G1, PARALLEL)}
PLAIN, AT_ONCE = "one after the other", "both at once"
WAYS = (PLAIN, 0.01, 0.05, AT_ONCE)
METRICS = ("wall time", "CPU time", "memory")
COVARIATES = ("CPU time", "GC time", "steal time", "run-queue time", "others' CPU time")

Figures = dict[str, float]


def host_seconds() -> Figures:
    """Return the host's totals since boot. The run-queue time is 0 on a kernel without PSI."""
    cpus, pressure = cpu_times(Path("/")).values(), Path("/proc/pressure/cpu")
    waited = int(pressure.read_text().split()[4].partition("=")[2]) if pressure.exists() else 0
    return {
        "steal time": sum(each.steal_seconds for each in cpus),
        "run-queue time": waited / 1e6,
        "others' CPU time": sum(each.busy_seconds for each in cpus),
    }


class Bench:
    def __init__(self, folder: str) -> None:
        self.driver = CommandDriver(Path(folder))
        self._folder = folder
        self._numbers = itertools.count(1)

    async def pair(self, args: list[str], arms: list[list[str]], way: str | float) -> list[Figures]:
        if way == PLAIN:
            return [await self._run(args, flags, None) for flags in arms]
        turns = CpuTurns(way) if isinstance(way, float) else None
        return await asyncio.gather(*(self._run(args, flags, turns) for flags in arms))

    async def _run(self, args: list[str], flags: list[str], turns: CpuTurns | None) -> Figures:
        place, before = (turns or CpuTurns()).join(), host_seconds()
        spec = TrialSpec(
            trial={"number": next(self._numbers), "takes_turns": bool(turns)},
            config=make_config(command={"args": args, "working_directory": self._folder}),
            args={"flags": flags},
            profile={"start_count": 1, "unified_logging": True},
        )
        subject = await self.driver.start(spec, lambda *news: None)
        place.enter(subject, is_suspended=bool(turns))
        await subject.wait(600)
        await place.finish()
        figures = {name: now - before[name] for name, now in host_seconds().items()}
        await subject.restore()
        run, log, parser = subject.collect(), subject.gc_log(1), LogParser()
        assert log and run.exit_status == 0, run
        parser.feed(log.read_bytes())
        parser.finish()
        subject.discard()
        figures["others' CPU time"] -= run.cpu_seconds
        return figures | {
            "wall time": run.wall_seconds,
            "CPU time": run.cpu_seconds,
            "reference loop": run.reference_loop_seconds,
            "memory": run.peak_memory_bytes,
            "GC time": parser.summary().pause_total_seconds,
        }


def cells(pairs: list[list[Figures]], plain: list[list[Figures]], metric: str) -> str:
    """Format the first arm's level against plain runs, the mean change and the pairs' deviation."""
    level, usual = (statistics.geometric_mean(a[metric] for a, _ in e) for e in (pairs, plain))
    changes = [math.log(b[metric] / a[metric]) for a, b in pairs]
    mean, deviation = statistics.mean(changes), statistics.stdev(changes)
    error = deviation / math.sqrt(len(changes))
    return f"{level / usual - 1:+.0%} | {math.expm1(mean):+.1%} ± {error:.1%} | {deviation:.1%}"


def explained(pairs: list[list[Figures]], covariate: str) -> str:
    """Format the adjusted R² of the differences in wall time on those in a covariate."""
    xs, ys = ([b[name] - a[name] for a, b in pairs] for name in (covariate, "wall time"))
    if len(set(xs)) < 2:
        return "constant"
    unexplained = 1 - statistics.correlation(xs, ys) ** 2
    return f"{max(0, 1 - unexplained * (len(xs) - 1) / (len(xs) - 2)):.0%}"


def report(results: dict[tuple[str, str, str | float], list[list[Figures]]]) -> None:
    columns = "".join(f" {each}: level | change | deviation |" for each in METRICS)
    print(f"| Program | Change | Way | Pairs |{columns}\n{'| --- ' * 13}|")
    for (program, change, way), pairs in results.items():
        row = " | ".join(cells(pairs, results[program, change, PLAIN], each) for each in METRICS)
        name = f"turns of {1000 * way:g} ms" if isinstance(way, float) else way
        print(f"| {program} | {change} | {name} | {len(pairs)} | {row} |")
    print(f"\n| Program | {' | '.join(COVARIATES)} |\n{'| --- ' * 6}|")
    for (program, change, way), pairs in results.items():
        if way == PLAIN and CHANGES[change] == (G1, G1):
            print(f"| {program} | {' | '.join(explained(pairs, each) for each in COVARIATES)} |")


async def main(seconds: float, programs: list[str]) -> None:
    cases, rng = list(itertools.product(programs, CHANGES, WAYS)), random.Random(1)
    results = defaultdict(list, {case: [] for case in cases})
    end, round_seconds = time.monotonic() + seconds, 0.0
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as inputs:
        bench, commands = Bench(folder), {name: PROGRAMS[name](Path(inputs)) for name in programs}
        while (began := time.monotonic()) + round_seconds < end or len(results[cases[0]]) < 3:
            order = 1 if len(results[cases[0]]) % 2 else -1
            for case in rng.sample(cases, len(cases)):
                arms = list(CHANGES[case[1]])[::order]
                results[case].append((await bench.pair(commands[case[0]], arms, case[2]))[::order])
            round_seconds = time.monotonic() - began
        await bench.driver.close()
    report(results)


if __name__ == "__main__":
    limit = float(sys.argv[1]) if sys.argv[1:] else SECONDS
    asyncio.run(main(limit, sys.argv[2:] or list(DEFAULT_PROGRAMS)))
