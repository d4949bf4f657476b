"""Counts how often a flag that does nothing is confirmed as IMPROVED, on real JVMs.

python -m benchmarks.suite.no_effect [PROGRAM] [--seeds 20] [--blocks 20]
"""

import json
import tempfile
from pathlib import Path

from benchmarks.suite import report
from benchmarks.suite.pipelines import Variant, make_parser, run_pipeline
from benchmarks.suite.programs import PROGRAMS

# It limits the frames in a stack trace to one more than the default.
FLAG = "-XX:MaxJavaStackTraceDepth=1025"


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("program", nargs="?", default="demo", choices=list(PROGRAMS))
    parser.add_argument("--seeds", type=int, default=20, help="confirmations")
    parser.add_argument("--blocks", type=int, default=20, help="the most for each")
    options = parser.parse_args()
    variant = Variant(options.groningen, [])
    subject = {"program": options.program, "variant": variant.name}
    for seed in range(1, options.seeds + 1):
        if options.results.find("no_effect", **subject, seed=seed):
            continue
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            command = PROGRAMS[options.program](folder)
            search = {"candidates": [{"flags": [FLAG]}], "confirm_only_block_count": options.blocks}
            config = {
                "command": {"args": command},
                "search": search | {"seed": seed},
            }
            (folder / "pipeline.yaml").write_text(json.dumps(config))
            arguments = [variant.groningen, "tune", "--json", "--config", "pipeline.yaml"]
            result = run_pipeline(arguments, command, folder)
        options.results.add("no_effect", **subject, seed=seed, **result)
        print(f"seed {seed}: {report.summary(result)}", flush=True)
    print(report.outcomes(options.results.find("no_effect", **subject)))


if __name__ == "__main__":
    main()
