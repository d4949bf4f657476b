"""Runs the `groningen` command as a user does, and counts the program's starts from outside."""

import argparse
import collections
import contextlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.suite.results import Record, add_results_option
from tests.support.processes import GRONINGEN

DEFAULT_VARIANT = "default"
_USAGE_ERROR = 2
_POLL_SECONDS = 0.1
# A process is looked at this often, since it may not have become `java` yet.
_LOOK_COUNT = 5
# A JVM with one of these arguments doesn't run the program.
_NO_RUN = {"-version", "-Xshare:dump", "-Djarmode=tools", "org.apache.spark.launcher.Main"}


@dataclass(frozen=True)
class Variant:
    """A Groningen to measure, and the options that it gets besides the suite's own."""

    groningen: str = GRONINGEN
    options: Sequence[str] = ()

    @property
    def name(self) -> str:
        other = [] if self.groningen == GRONINGEN else [self.groningen]
        return shlex.join([*other, *self.options]) or DEFAULT_VARIANT


def make_parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser with the options of every script that runs pipelines."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--groningen", type=os.path.abspath, default=GRONINGEN, help="another checkout's command"
    )
    add_results_option(parser)
    return parser


def run_pipeline(arguments: Sequence[str], command: Sequence[str], folder: Path) -> Record:
    """Run a `groningen` command on the program, and return its outcome and what it cost.

    A pipeline that gives no verdict has the outcome FAILED. Exits if the arguments are refused.
    """
    is_java = Path(command[0]).name == "java"
    environment = os.environ | ({"JAVA_HOME": str(Path(command[0]).parents[1])} if is_java else {})
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as progress:
        started = time.monotonic()
        with subprocess.Popen(
            arguments,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=progress,
        ) as process:
            start_count = _count_starts(process, command, folder)
        seconds = time.monotonic() - started
        output.seek(0)
        progress.seek(0)
        printed, said = output.read(), progress.read()
    if process.returncode == _USAGE_ERROR:
        sys.exit(f"{shlex.join(arguments)}\n{said}")
    verdict = json.loads(printed or "{}")
    # A JVM that refuses its flags may be gone before it is seen, but it is still a trial.
    trial_count = (verdict.get("tested") or {}).get("trial_count", 0)
    return {
        "outcome": verdict.get("outcome", "FAILED"),
        "run_count": max(start_count, trial_count),
        "seconds": seconds,
        "verdict": verdict,
        "progress": said,
    }


def _count_starts(pipeline: subprocess.Popen[bytes], command: Sequence[str], folder: Path) -> int:
    """Wait for the pipeline to end, and return how many JVMs ran the program in the folder."""
    looks = collections.Counter(dict.fromkeys(psutil.pids(), _LOOK_COUNT))
    count = 0
    while pipeline.poll() is None:
        looks = collections.Counter({pid: looks[pid] + 1 for pid in psutil.pids()})
        for pid in [pid for pid, look in looks.items() if look <= _LOOK_COUNT]:
            if _is_program(pid, command, folder):
                looks[pid] = _LOOK_COUNT
                count += 1
        time.sleep(_POLL_SECONDS)
    return count


def _is_program(pid: int, command: Sequence[str], folder: Path) -> bool:
    """Say whether the process is a JVM with the command's jar, class path or module."""
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        if process.name() == "java" and Path(process.cwd()) == folder.resolve():
            arguments = process.cmdline()
            has_program = any(Path(each).name == Path(command[2]).name for each in arguments)
            return has_program and _NO_RUN.isdisjoint(arguments)
    return False
