"""Tunes Debian's Tomcat under wrk, and checks the verdict with the plain server and wrk.

    python -m benchmarks.tomcat GOAL [--trials 46] [--pairs 6]

It needs the packages tomcat10-common, tomcat10-examples, libtomcat10-java and wrk.
"""

import argparse
import json
import random
import re
import subprocess
import tempfile
from pathlib import Path

from benchmarks.plain_java import report
from tests.support.canaries import free_ports, get
from tests.support.processes import GRONINGEN
from tests.support.waiting import wait_until

SCRIPT = Path(__file__).with_suffix(".sh")
PATH = "/examples/servlets/servlet/RequestHeaderExample"
URL = "http://127.0.0.1:{port}" + PATH
LOAD = "wrk -t1 -c4 -d{seconds}s --latency " + URL
WARMUP_SECONDS, WINDOW_SECONDS = 18, 5
MILLISECONDS = {"us": 0.001, "ms": 1, "s": 1000}


def tune(folder, goal, trial_count):
    options = {
        "--goal": goal,
        "--max-trials": trial_count,
        "--load": LOAD,
        "--ready": URL,
        "--max-warmup": f"{WARMUP_SECONDS}s",
        "--window": f"{WINDOW_SECONDS}s",
        "--seed": 1,
    }
    command = [GRONINGEN, "tune", "--json", *(f"{k}={v}" for k, v in options.items())]
    command += ["--", "sh", SCRIPT, folder, "{port}"]
    return json.loads(subprocess.run(command, cwd=folder, stdout=subprocess.PIPE).stdout)


def plain_run(folder, flags):
    """Run Tomcat under wrk. Return p99 milliseconds, requests a second and peak megabytes."""
    port = free_ports(1)
    command = ["sh", SCRIPT, folder, str(port), *flags]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: get(port, PATH))
            for seconds in (WARMUP_SECONDS, WINDOW_SECONDS):
                load = LOAD.format(port=port, seconds=seconds).split()
                output = subprocess.run(load, capture_output=True, text=True, check=True).stdout
            status = Path(f"/proc/{server.pid}/status").read_text()
        finally:
            server.terminate()
    p99, unit = re.search(r"99% +([\d.]+)(\w+)", output).groups()
    return (
        float(p99) * MILLISECONDS[unit],
        float(re.search(r"Requests/sec: +([\d.]+)", output)[1]),
        int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("goal")
    parser.add_argument("--trials", type=int, default=46)
    parser.add_argument("--pairs", type=int, default=6)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        verdict = tune(folder, options.goal, options.trials)
        print(json.dumps(verdict, indent=1), flush=True)
        arms = {"before": [], "after": verdict["tested"]["candidate_flags"]}
        results, order = {"before": [], "after": []}, random.Random(0)
        for _ in range(options.pairs if arms["after"] else 0):
            for arm in order.sample(list(arms), 2):
                results[arm].append(plain_run(folder, arms[arm]))
    measures = [("p99", "ms"), ("requests", "/s"), ("peak RSS", "MB")] if arms["after"] else []
    for index, (name, unit) in enumerate(measures):
        report(name, unit, *([each[index] for each in results[arm]] for arm in arms))


if __name__ == "__main__":
    main()
