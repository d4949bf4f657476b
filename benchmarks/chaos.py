"""Random kills and freezes of every service and Redis, with real JVMs.

python -m benchmarks.chaos [--faults 200] [--seed 1] [--keep DIR]
"""

import argparse
import asyncio
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.chaos import run_chaos

JOB = Path(__file__).parent.parent / "tests/support/Job.java"


def job_command(folder):
    """Compile the job into the folder, and return its command."""
    subprocess.run(["javac", "-nowarn", "-d", folder, JOB], check=True)
    return ["java", "-Xms1g", "-XX:+UseParallelGC", "-cp", str(folder), "Job", "5", "400"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a new folder for the services' logs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).absolute()
        command = job_command(folder)
        report = asyncio.run(run_chaos(folder, command, options.seed, options.faults, 1.5, 0.08))
    print(report)
    return bool(report.problems)


if __name__ == "__main__":
    sys.exit(main())
