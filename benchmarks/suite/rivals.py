"""Finds the answers that ours must match on time: the best recipe, and that of Optuna's TPE."""

import asyncio
import itertools
import math
import shlex
import statistics
import subprocess
from collections.abc import Sequence
from pathlib import Path

from benchmarks.search.contestants import suggest
from benchmarks.search.real_subject import RealSubject
from benchmarks.suite.gains import GUARDRAILS
from benchmarks.suite.plain import BASELINE, run_job
from groningen.hotspot.runtime import HOTSPOT
from groningen.parameters.runtime import launch_spec
from groningen.services.console.conductor.tune.archive import dry_run_request
from tests.support.simulation import conduct, new_state

_FINALIST_COUNT, _FINAL_ROUND_COUNT = 4, 2
_BASELINE_RUN_COUNT = 3
# Going past the guardrail on memory costs this many times the excess.
_PENALTY = 2
_FAILED = -1.0


def best_recipe(command: Sequence[str], folder: Path, kept: Path) -> str:
    """Return the fastest mix of the quick compiler, an archive, and Serial or Parallel.

    Each mix runs once, and the fastest few twice more. The archive is written to `kept`.
    """
    archive = kept / "recipe.jsa"
    training = [command[0], f"-XX:ArchiveClassesAtExit={archive}", *command[1:]]
    subprocess.run(training, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    parts = [
        ["", "-XX:TieredStopAtLevel=1"],
        ["", *[f"-XX:SharedArchiveFile={archive}"] * archive.exists()],
        ["", "-XX:+UseSerialGC", "-XX:+UseParallelGC"],
    ]
    times = {
        shlex.join(filter(None, e)): list[float]() for e in itertools.product(*parts) if any(e)
    }
    arms = list(times)
    for _ in range(1 + _FINAL_ROUND_COUNT):
        for arm in arms:
            times[arm].append(run_job(command, arm, folder).get("wall_time", math.inf))
        arms = sorted(arms, key=lambda arm: statistics.mean(times[arm]))[:_FINALIST_COUNT]
    return arms[0]


def best_of_tpe(command: Sequence[str], folder: Path, kept: Path, run_count: int) -> str:
    """Return the fastest of TPE's trials within the guardrail on memory, over Groningen's space.

    The runs that find the space, train the archive and measure the baseline aren't counted.
    """
    return asyncio.run(_best_of_tpe(list(command), folder, kept, run_count))


async def _best_of_tpe(command: list[str], folder: Path, kept: Path, run_count: int) -> str:
    import optuna

    subject = RealSubject(command, folder, kept)
    await subject.probe()
    job = {"args": command, "working_directory": str(folder)}
    state = new_state(1, command=job, scoring={"goal": "GOAL_THROUGHPUT"})
    await conduct(state, subject, until=lambda state: state.space)
    space = HOTSPOT.load_space(state.space)
    runs = [run_job(command, BASELINE, folder) for _ in range(_BASELINE_RUN_COUNT)]
    seconds, memory = (statistics.mean(e[n] for e in runs) for n in ("wall_time", "peak_memory"))

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=1))
    best = (0.0, BASELINE)
    for _ in range(run_count):
        asked = study.ask()
        args = launch_spec(HOTSPOT, suggest(asked, space), state.space, state.profile).to_message()
        arm = shlex.join([*args.flags, *await subject.archive_flags(dry_run_request(state, args))])
        run, value = run_job(command, arm, folder, max_seconds=3 * seconds + 2), _FAILED
        if "failure" not in run:
            excess = math.log(run["peak_memory"] / memory / (1 + GUARDRAILS["peak_memory"]))
            value = math.log(seconds / run["wall_time"]) - _PENALTY * max(0.0, excess)
        study.tell(asked, value)
        best = max(best, (value, arm))
    return best[1]
