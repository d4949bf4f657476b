"""Tunes the suite's programs, and measures each answer with plain `java`.

    python -m benchmarks.suite [PROGRAM...] [--seeds 5] [--options='--goal footprint']

Whatever the results file already has is skipped. `benchmarks.suite.report` sums the file up.
"""

import shlex
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks.suite import plain, report, rivals
from benchmarks.suite.fetch import FOLDER
from benchmarks.suite.pipelines import Variant, make_parser, run_pipeline
from benchmarks.suite.programs import HELD_OUT, PROGRAMS, TENFOLD
from benchmarks.suite.results import Record, Results
from benchmarks.suite.servers import SERVERS

_JOB_BLOCK_COUNT, _SERVER_BLOCK_COUNT = 12, 4
_TPE_RUN_FACTOR = 3
# Among a variant's options this stands alone, and `tune` adds the sample's command.
_SAMPLE = "--sample"


def _kept_folder() -> Path:
    """Return a new folder that outlasts this command, as an answer may name an archive in it."""
    (FOLDER / "kept").mkdir(exist_ok=True)
    return Path(tempfile.mkdtemp(dir=FOLDER / "kept"))


def tune(name: str, size: int, variant: Variant, seed: int) -> Record:
    with tempfile.TemporaryDirectory() as scratch:
        folder, options = Path(scratch), [each for each in variant.options if each != _SAMPLE]
        if name in SERVERS:
            server = SERVERS[name](folder)
            command = server.command
            if not any(each.startswith("--load") for each in options):
                options += server.load_options(folder)
        else:
            command = PROGRAMS[name](folder, size)
        if _SAMPLE in variant.options:
            options += [_SAMPLE, shlex.join(PROGRAMS[name](folder / "sample"))]
        arguments = [
            "tune",
            "--json",
            "--seed",
            str(seed),
            "--state",
            str(_kept_folder()),
            *options,
            "--",
            *command,
        ]
        if name == "demo" and size == 1 and not options:
            arguments = ["demo", "--json"]
        return run_pipeline([variant.groningen, *arguments], command, folder)


def find_rival(results: Results, name: str, rival: str, variant: str) -> None:
    """Add a job's best recipe, or what TPE finds in three times the variant's runs."""
    if results.find("rival", program=name, rival=rival):
        return
    with tempfile.TemporaryDirectory() as scratch:
        command, folder = PROGRAMS[name](Path(scratch)), Path(scratch)
        if rival == "recipe":
            arm = rivals.best_recipe(command, folder, _kept_folder())
        else:
            ours = results.find("tuning", program=name, size=1, variant=variant)[0]["run_count"]
            arm = rivals.best_of_tpe(command, folder, _kept_folder(), _TPE_RUN_FACTOR * ours)
    results.add("rival", program=name, rival=rival, arm=arm)


def check(results: Results, name: str, size: int, block_count: int, tenfold_count: int) -> None:
    """Measure the answers of all variants together, so that they share the baseline's runs."""
    tunings = results.find("tuning", program=name, size=size)
    arms = [plain.arm_of(each["verdict"]) for each in tunings]
    others = [each["arm"] for each in results.find("rival", program=name) if size == 1]
    plain.measure(results, name, size, [*arms, *others], block_count)
    if name in PROGRAMS and size == 1:
        plain.measure(results, name, TENFOLD, arms, tenfold_count)


def main() -> None:
    known = [*PROGRAMS, *SERVERS]
    usual = [name for name in PROGRAMS if name not in (*HELD_OUT, "spark")]
    parser = make_parser(__doc__)
    parser.add_argument(
        "programs",
        nargs="*",
        default=usual,
        help=f"default: {', '.join(usual)}; held out: {', '.join(HELD_OUT)}; "
        f"also: spark, {', '.join(SERVERS)}",
    )
    parser.add_argument("--seeds", type=int, default=1, help="tunings of each program")
    parser.add_argument("--options", type=shlex.split, default=[], help="for `groningen tune`")
    parser.add_argument(
        "--large", action="store_true", help="tune the tenfold input, not the usual one"
    )
    parser.add_argument(
        _SAMPLE, action="store_true", help="the same, with the usual input as its sample"
    )
    parser.add_argument(
        "--blocks",
        type=int,
        help=f"plain runs of each answer; default: {_JOB_BLOCK_COUNT}, or {_SERVER_BLOCK_COUNT} "
        "of a server; 0 leaves them to a later command",
    )
    parser.add_argument(
        "--tenfold", type=int, default=0, metavar="BLOCKS", help="the same on the tenfold input"
    )
    parser.add_argument(
        "--rival",
        action="append",
        default=[],
        choices=("recipe", "tpe"),
        help="also find and measure this answer for each job",
    )
    options = parser.parse_args()
    size = TENFOLD if options.large or options.sample else 1
    if unknown := set(options.programs) - set(known):
        parser.error(f"there is no program {', '.join(sorted(unknown))}")
    if size == TENFOLD and SERVERS.keys() & options.programs:
        parser.error("a server has no tenfold input")
    variant, results = Variant(options.groningen, options.options), options.results
    if options.sample:
        variant = replace(variant, options=[*variant.options, _SAMPLE])

    for name in options.programs:
        subject = {"program": name, "size": size, "variant": variant.name}
        for seed in range(1, options.seeds + 1):
            if not results.find("tuning", **subject, seed=seed):
                tuning = tune(name, size, variant, seed)
                results.add("tuning", **subject, seed=seed, **tuning)
                print(f"{name}, seed {seed}: {report.summary(tuning)}", flush=True)
        for rival in options.rival if name in PROGRAMS else ():
            find_rival(results, name, rival, variant.name)
        usual_count = _SERVER_BLOCK_COUNT if name in SERVERS else _JOB_BLOCK_COUNT
        block_count = usual_count if options.blocks is None else options.blocks
        check(results, name, size, block_count, options.tenfold)
        print(report.answers_table(results, results.find("tuning", **subject)), flush=True)


if __name__ == "__main__":
    main()
