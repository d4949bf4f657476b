"""Ours beside Optuna's TPE on real JVMs, with the answers measured by plain `java`.

    python -m benchmarks.search.real_contest [--trials 30] [--seeds 3] [--rounds 8] [PROGRAM...]

The baseline and all the answers then run in rounds, in random order.
"""

import argparse
import asyncio
import math
import random
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.search import contestants
from benchmarks.search.landscape import Landscape
from benchmarks.search.real_subject import RealSubject, judged_trial
from benchmarks.suite.plain import run_job
from benchmarks.suite.programs import PROGRAMS
from groningen.scoring.metrics import PEAK_MEMORY, WALL_TIME, log_of

_MEASURED = (WALL_TIME, PEAK_MEMORY)


async def _answers(program, subject, trial_count, seed_count):
    await subject.probe()
    runs = [(await judged_trial(subject, [])).validity.metrics for _ in range(5)]
    baseline = {name: np.mean([log_of(each, name) for each in runs]) for name in _MEASURED}
    live_set = Landscape(program).live_set_bytes
    task = await contestants.make_task(subject, "balanced", live_set, baseline)
    answers = {}
    for seed in range(seed_count):
        for contestant in (contestants.guided, contestants.tpe):
            (flags,) = await contestant(task, subject, seed, [trial_count])
            answers[contestant.__name__, seed] = flags
    return task, answers


def _judge(command, folder, task, answers, round_count):
    runs = {flags: [] for flags in [(), *answers.values()]}
    order = random.Random(0)
    for _ in range(round_count):
        for flags in order.sample(list(runs), len(runs)):
            run = run_job(command, " ".join(flags), folder)
            runs[flags].append(np.log([run[name] for name in _MEASURED]))
    task.baseline = dict.fromkeys(_MEASURED, 0.0)
    values = {}
    for (name, seed), flags in sorted(answers.items()):
        time, memory = np.mean(runs[flags], axis=0) - np.mean(runs[()], axis=0)
        value = task.value({WALL_TIME: time, PEAK_MEMORY: memory})
        values.setdefault(name, []).append(value)
        print(
            f"  {name} {seed}: fitness {math.exp(value):.2f}, time {math.expm1(time):+.0%}, "
            f"memory {math.expm1(memory):+.0%}: {' '.join(flags)}"
        )
    for name, each in values.items():
        print(f"  {name}: fitness {math.exp(np.mean(each)):.2f} on average", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", default=["h2", "saxon"])
    parser.add_argument("--trials", type=int, default=30)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--rounds", type=int, default=8)
    options = parser.parse_args()
    for program in options.programs:
        with tempfile.TemporaryDirectory() as folder:
            command = PROGRAMS[program](Path(folder))
            subject = RealSubject(command, Path(folder))
            task, answers = asyncio.run(_answers(program, subject, options.trials, options.seeds))
            print(program)
            _judge(command, Path(folder), task, answers, options.rounds)


if __name__ == "__main__":
    main()
