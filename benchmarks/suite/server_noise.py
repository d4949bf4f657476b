"""Measures how much a server's metrics differ between the two arms of a block, by chance.

python -m benchmarks.suite.server_noise [SERVER] [--flags='...'] [--options='--no-overlap']

It compares the server with itself on other flags, by default one that does nothing. For each metric
it prints the value before, the mean change, and the change's standard deviation over the blocks.
"""

import math
import shlex
import tempfile
from pathlib import Path

from scipy import stats

from benchmarks.suite.no_effect import FLAG
from benchmarks.suite.pipelines import make_parser, run_pipeline
from benchmarks.suite.results import Record
from benchmarks.suite.servers import SERVERS


def deviation(row: Record, block_count: int) -> float:
    """Return the deviation of a metric's log ratios, from the 95% interval of their mean."""
    margin = (math.log1p(row["high"]) - math.log1p(row["low"])) / 2
    return float(margin * math.sqrt(block_count) / stats.t.ppf(0.975, block_count - 1))


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("server", nargs="?", default="shop", choices=list(SERVERS))
    parser.add_argument("--flags", default=FLAG, help="of the arm after")
    parser.add_argument("--blocks", type=int, default=6, help="the most")
    parser.add_argument("--options", default="", help="more options of `groningen compare`")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        server = SERVERS[options.server](folder)
        arguments = [options.groningen, "compare", "--json", f"--after-flags={options.flags}"]
        arguments += ["--max-blocks", str(options.blocks), *server.load_options(folder)]
        arguments += [*shlex.split(options.options), "--", *server.command]
        result = run_pipeline(arguments, server.command, folder)
    if not (count := (verdict := result["verdict"]).get("block_count")):
        raise SystemExit(result["progress"])
    print(f"{result['outcome']} after {count} blocks and {result['seconds'] / 60:.1f} minutes")
    for row in verdict["metrics"]:
        change = f"{row['change']:+.1%}, deviation {deviation(row, count):.1%}"
        print(f"{row['metric']}: {row['baseline']:.4g}, {change}")


if __name__ == "__main__":
    main()
