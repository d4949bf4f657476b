"""`groningen compare` on the H2 job: against itself, and with a delay, garbage or a leak added.

python -m benchmarks.real_comparisons [--equal 20] [--blocks 30]
"""

import argparse
import collections
import json
import shlex
import subprocess
import sys
import tempfile

from benchmarks.suite.programs import INPUTS
from tests.support.processes import groningen

SCRIPT = str(INPUTS / "orders.sql")
# Milliseconds or megabytes, and the metric that must be named.
FAULTS = {"delay": (400, "wall_time"), "garbage": (200, "allocation"), "leak": (20, "live_set")}


def compare(folder, after, blocks):
    def job(fault, amount):
        h2 = ["org.h2.tools.RunScript", "-url", "jdbc:h2:mem:t", "-script", SCRIPT]
        java = ["java", "-cp", f"/usr/share/java/h2.jar:{folder}"]
        return shlex.join([*java, "Faulty", fault, str(amount), *h2])

    arms = ["--before", job("none", 0), "--after", job(*after)]
    result = groningen("compare", *arms, "--max-blocks", blocks, "--json", cwd=folder)
    assert result.returncode in (0, 3, 4), result.stderr
    verdict = json.loads(result.stdout)
    print(f"{after[0]}: {verdict['outcome']}. {verdict['reason']}", flush=True)
    return verdict


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--equal", type=int, default=20, help="comparisons of the job with itself")
    parser.add_argument("--blocks", type=int, default=30)
    parser.add_argument("--no-faults", action="store_true")
    options, all_met = parser.parse_args(), True
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["javac", "-d", folder, INPUTS / "Faulty.java"], check=True)
        for fault, (amount, metric) in {} if options.no_faults else FAULTS.items():
            rows = compare(folder, (fault, amount), options.blocks)["metrics"]
            all_met &= metric in [row["metric"] for row in rows if row["outcome"] == "REGRESSED"]
        outcomes = collections.Counter(
            compare(folder, ("none", 0), options.blocks)["outcome"] for _ in range(options.equal)
        )
    print(f"The job against itself: {dict(outcomes)}")
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
