"""Tunes real programs with the default options, and runs each answer on ten times the input.

    python -m benchmarks.safe_answers [PROGRAM ...] [--groningen COMMAND] [--runs 5]

Memory and time are medians of runs of plain `java`. It fails if an answer fails, or if its output
differs from that of the JVM's defaults.
"""

import argparse
import hashlib
import json
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.suite import programs
from groningen.cli.commands.demo import JAR
from tests.support.processes import GRONINGEN

LARGE = 10
# A run that takes this many times as long as the defaults did is ended, and counts as failed.
_PATIENCE = 10


def demo(folder, size=1):
    return ["java", "-jar", str(JAR), str(size)]


PROGRAMS = {"demo": demo, **programs.PROGRAMS}


@dataclass(frozen=True)
class Run:
    seconds: float
    mebibytes: float
    status: int
    output_hash: str


def run(command, folder, max_seconds=0):
    """Run the command under GNU time, which gives the kernel's figure for peak resident memory."""
    shutil.rmtree(folder / "output", ignore_errors=True)
    timed = ["/usr/bin/time", "--format", "%M", "timeout", "--signal=KILL", "--foreground"]
    started = time.perf_counter()
    result = subprocess.run([*timed, str(max_seconds), *command], capture_output=True)
    seconds = time.perf_counter() - started
    output = hashlib.sha256(result.stdout)
    for path in sorted(each for each in folder.glob("output/**/*") if each.is_file()):
        output.update(path.read_bytes())
    mebibytes = int(result.stderr.split()[-1]) / 1024
    return Run(seconds, mebibytes, result.returncode, output.hexdigest())


def measure(command, flags, folder, run_count):
    """Return the table's cells for memory, time and output, and whether the answer held."""
    before, after = [], []
    for _ in range(run_count):
        before.append(run(command, folder))
        if before[-1].status:
            sys.exit(f"This fails with the JVM's defaults: {shlex.join(command)}")
        answer = [command[0], *flags, *command[1:]]
        after.append(run(answer, folder, _PATIENCE * before[-1].seconds))
        if after[-1].status:
            return ["", "", f"failed with status {after[-1].status}"], False

    def change(field, digits, unit):
        old, new = (statistics.median(getattr(e, field) for e in runs) for runs in (before, after))
        return f"{old:,.{digits}f} → {new:,.{digits}f} {unit} ({new / old - 1:+.0%})"

    is_same = len({each.output_hash for each in before + after}) == 1
    cells = [change("mebibytes", 0, "MiB"), change("seconds", 2, "s")]
    return [*cells, "same" if is_same else "differs"], is_same


def tune(groningen, command, folder):
    """Return the verdict of a pipeline with the default options. Its progress goes to stderr."""
    arguments = [*shlex.split(groningen), "tune", "--json", "--", *command]
    result = subprocess.run(arguments, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    if not result.stdout:
        sys.exit(f"Tuning gave no verdict: {shlex.join(command)}")
    return json.loads(result.stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", help=f"of {', '.join(PROGRAMS)}; default: all")
    parser.add_argument("--groningen", default=GRONINGEN, help="the command that tunes")
    parser.add_argument("--runs", type=int, default=5, help="of each arm, on the usual input")
    parser.add_argument("--large-runs", type=int, default=1, help="the same on the large input")
    options = parser.parse_args()
    if unknown := set(options.programs) - PROGRAMS.keys():
        parser.error(f"there is no program {', '.join(sorted(unknown))}")

    print("| Program | Input | Memory | Time | Output | Answer |\n" + "| --- " * 6 + "|")
    all_held = True
    for name in options.programs or PROGRAMS:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            verdict = tune(options.groningen, PROGRAMS[name](folder), folder)
            # An unconfirmed answer is measured too, as its owner may go on to confirm it.
            flags = verdict["flags"]
            answer = f"{verdict['outcome']} `{' '.join(flags)}`" if flags else verdict["outcome"]
            for size, run_count in ((1, options.runs), (LARGE, options.large_runs)):
                cells, held = measure(PROGRAMS[name](folder, size), flags, folder, run_count)
                all_held &= held
                row = [name, f"{size}x", *cells, answer if size == 1 else ""]
                print(f"| {' | '.join(row)} |", flush=True)
    return 0 if all_held else 1


if __name__ == "__main__":
    sys.exit(main())
