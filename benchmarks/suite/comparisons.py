"""Runs `groningen compare` on the H2 job: against itself, and with a delay, garbage or a leak.

python -m benchmarks.suite.comparisons [--seeds 20] [--fault-seeds 1] [--options='...']
"""

import shlex
import subprocess
import tempfile
from pathlib import Path

from benchmarks.suite import report
from benchmarks.suite.pipelines import Variant, make_parser, run_pipeline
from benchmarks.suite.programs import INPUTS, h2
from benchmarks.suite.results import Record

# Each has its milliseconds or megabytes, and the metric that must be reported as regressed.
FAULTS = {"delay": (400, "wall_time"), "garbage": (200, "allocation"), "leak": (20, "live_set")}


def compare(fault: str | None, variant: Variant, seed: int) -> Record:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        before = after = h2(folder)
        if fault:
            java, _, class_path, *tool = before
            compiler = Path(java).with_name("javac")
            subprocess.run([compiler, "-d", folder, INPUTS / "Faulty.java"], check=True)
            faulty = [java, "-cp", f"{class_path}:{folder}", "Faulty"]
            before = [*faulty, "none", "0", *tool]
            after = [*faulty, fault, str(FAULTS[fault][0]), *tool]
        arms = ["--before", shlex.join(before), "--after", shlex.join(after)]
        options = ["--json", "--seed", str(seed), *variant.options]
        result = run_pipeline([variant.groningen, "compare", *options, *arms], before, folder)
    rows = result["verdict"].get("metrics", [])
    regressed = [row["metric"] for row in rows if row["outcome"] == "REGRESSED"]
    return result | {"is_found": bool(fault and FAULTS[fault][1] in regressed)}


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=20, help="comparisons of the job with itself")
    parser.add_argument("--fault-seeds", type=int, default=1, help="comparisons with each fault")
    parser.add_argument("--options", type=shlex.split, default=[], help="for `groningen compare`")
    options = parser.parse_args()
    variant, results = Variant(options.groningen, options.options), options.results
    for fault, count in {None: options.seeds, **dict.fromkeys(FAULTS, options.fault_seeds)}.items():
        for seed in range(1, count + 1):
            key = {"fault": fault, "variant": variant.name, "seed": seed}
            if not results.find("comparison", **key):
                result = compare(fault, variant, seed)
                results.add("comparison", **key, **result)
                print(f"{fault or 'unchanged'}, seed {seed}: {report.summary(result)}", flush=True)
    print(report.outcomes(results.find("comparison", fault=None, variant=variant.name)))


if __name__ == "__main__":
    main()
