"""Prints the results file as Markdown tables. It runs no program.

    python -m benchmarks.suite.report [--answers] [--results FILE]

For each variant there is a table of the programs, and one of the headline figures.
"""

import argparse
import collections
import math
import statistics
from collections.abc import Iterable, Sequence

from benchmarks.suite.gains import GUARDRAILS, Gain, gain_of, has_worthwhile_gain
from benchmarks.suite.plain import BASELINE, arm_of
from benchmarks.suite.programs import HELD_OUT, PROGRAMS, TENFOLD
from benchmarks.suite.results import Record, Results, add_results_option

# A variant with these options shows what a long search finds.
LONG_SEARCH = "--max-trials 200"
_NOT_MEASURED = "not measured"


def summary(pipeline: Record) -> str:
    reason = pipeline["verdict"].get("reason") or pipeline["progress"][-500:].strip()
    cost = f"{pipeline['run_count']} runs and {pipeline['seconds'] / 60:.1f} minutes"
    return f"{pipeline['outcome']} in {cost}. {reason}"


def outcomes(pipelines: Sequence[Record]) -> str:
    counts = collections.Counter(each["outcome"] for each in pipelines).most_common()
    return ", ".join(f"`{outcome}` {count} of {len(pipelines)}" for outcome, count in counts)


def answers_table(results: Results, tunings: Sequence[Record]) -> str:
    """Return a row for each tuning, with what its verdict claims and what plain `java` finds."""
    rows = []
    for tuning in tunings:
        gain, tenfold = _gain(results, tuning), _gain(results, tuning, TENFOLD)
        cost = [tuning["seed"], tuning["run_count"], f"{tuning['seconds'] / 60:.1f}"]
        arm = arm_of(tuning["verdict"])
        answer = [tuning["outcome"], arm and f"`{arm}`", _claims(tuning["verdict"])]
        plain = [_changes(gain), _standing(gain), _changes(tenfold), _standing(tenfold)]
        rows.append([_label(tuning), *cost, *answer, *plain])
    heads = ["Program", "Seed", "Runs", "Minutes", "Outcome", "Flags", "Claimed"]
    return _table([*heads, "Plain `java`", "Holds", "Tenfold", "Holds"], rows)


def programs_table(results: Results, tunings: Sequence[Record]) -> str:
    """Return a row for each program, with the means of its IMPROVED answers under plain `java`."""
    rows = []
    for label, own in _by_program(tunings).items():
        gains = _confirmed_gains(results, own)
        changes = collections.defaultdict(list)
        for gain in (each for each in gains if each.metrics):
            for name, change in {"fitness": gain.fitness, **gain.metrics}.items():
                changes[name].append(1 + change.estimate)
        means = [f"{n} {statistics.geometric_mean(each) - 1:+.0%}" for n, each in changes.items()]
        share = _share(results, own)
        found = "" if share is None else f"{share:.0%}"
        rows.append([label, _runs(own), _minutes(own), outcomes(own), ", ".join(means), found])
    heads = ["Program", "Runs", "Minutes", "Outcomes", "Plain `java`", "Of what 200 runs find"]
    return _table(heads, rows)


def rivals_table(results: Results, tunings: Sequence[Record]) -> str:
    """Return a row for each rival's answer, with its time and that of ours beside it."""
    rows = []
    for tuning in tunings:
        blocks = results.find("block", program=tuning["program"], size=tuning["size"])
        for rival in results.find("rival", program=tuning["program"]):
            theirs, ours = (
                gain_of(rival["arm"], blocks),
                gain_of(arm_of(tuning["verdict"]), blocks, rival["arm"]),
            )
            if theirs and ours and theirs.metrics and ours.metrics:
                changes = [
                    theirs.metrics["wall_time"],
                    theirs.metrics["peak_memory"],
                    ours.metrics["wall_time"],
                ]
                rows.append([_label(tuning), rival["rival"], f"`{rival['arm']}`", *changes])
    return _table(
        ["Program", "Rival", "Flags", "Its time", "Its memory", "Our time, against it"], rows
    )


def headlines(results: Results, variant: str) -> dict[str, str]:
    """Return the headline figures. The demo has its own, as its many seeds would swamp the rest."""
    tunings = results.find("tuning", variant=variant, size=1)
    demos = [each for each in tunings if each["program"] == "demo"]
    shops = [each for each in tunings if each["program"] == "shop"]
    others = [each for each in tunings if each["program"] != "demo"]
    jobs = [each for each in others if each["program"] in PROGRAMS]
    # A job counts until plain runs have shown that it has no such gain.
    improvable = [
        each
        for each in jobs
        if not (blocks := results.find("block", program=each["program"], size=1))
        or has_worthwhile_gain(blocks)
    ]
    shares = [s for own in _by_program(jobs).values() if (s := _share(results, own)) is not None]
    gains = _confirmed_gains(results, others)
    no_effect = results.find("no_effect", variant=variant)
    comparisons = results.find("comparison", variant=variant)
    unchanged = [each for each in comparisons if not each["fault"]]
    faulty = [each["is_found"] for each in comparisons if each["fault"]]
    figures = {
        "runs to a verdict for a batch job": jobs and _runs(jobs),
        "jobs with a gain of 15% to be had": outcomes(improvable),
        "the demo": demos and f"{outcomes(demos)}; minutes: {_minutes(demos)}",
        "the gain, as a share of what 200 runs find": shares
        and f"{statistics.mean(shares):.0%}, the mean of {len(shares)} programs",
        "the Spring Boot service": shops and f"{outcomes(shops)}; minutes: {_minutes(shops)}",
        "`IMPROVED` verdicts under plain `java`": gains
        and f"{sum(each.holds for each in gains)} of {len(gains)} hold by the estimates, "
        f"and {sum(each.is_refuted for each in gains)} are refuted",
        "a flag that does nothing": outcomes(no_effect),
        "`compare` of an unchanged program": unchanged
        and f"{outcomes(unchanged)}; runs: {_runs(unchanged)}",
        "faults that `compare` finds": faulty and f"{sum(faulty)} of {len(faulty)}",
    }
    return {name: figure or _NOT_MEASURED for name, figure in figures.items()}


def _gain(results: Results, tuning: Record, size: int | None = None) -> Gain | None:
    blocks = results.find("block", program=tuning["program"], size=size or tuning["size"])
    arm = arm_of(tuning["verdict"])
    return None if arm == BASELINE else gain_of(arm, blocks)


def _confirmed_gains(results: Results, tunings: Sequence[Record]) -> list[Gain]:
    confirmed = [each for each in tunings if each["outcome"] == "IMPROVED"]
    return [gain for each in confirmed if (gain := _gain(results, each))]


def _log_gain(results: Results, tunings: Sequence[Record]) -> float | None:
    """Return the mean log fitness, or None if an answer has no plain runs yet.

    A tuning that confirms nothing gains nothing, and so does an answer with a fault.
    """
    gains = _confirmed_gains(results, tunings)
    if len(gains) < sum(each["outcome"] == "IMPROVED" for each in tunings):
        return None
    return sum(math.log1p(each.fitness.estimate) for each in gains if not each.fault) / len(tunings)


def _share(results: Results, tunings: Sequence[Record]) -> float | None:
    """Return one program's gain as a share of that of the best variant with a long search."""
    long_searches = collections.defaultdict(list)
    for each in results.find("tuning", program=tunings[0]["program"], size=tunings[0]["size"]):
        if f"{LONG_SEARCH} " in f"{each['variant'].replace('=', ' ')} ":
            long_searches[each["variant"]].append(each)
    best = max((_log_gain(results, each) or 0 for each in long_searches.values()), default=0)
    own = _log_gain(results, tunings)
    return own / best if best > 0 and own is not None else None


def _by_program(tunings: Sequence[Record]) -> dict[str, list[Record]]:
    groups = collections.defaultdict(list)
    for each in tunings:
        groups[_label(each)].append(each)
    return groups


def _label(tuning: Record) -> str:
    held_out = " (held out)" * (tuning["program"] in HELD_OUT)
    return tuning["program"] + ", tenfold" * (tuning["size"] == TENFOLD) + held_out


def _runs(pipelines: Sequence[Record]) -> str:
    counts = [each["run_count"] for each in pipelines]
    return f"median {statistics.median(counts):g}, most {max(counts)}"


def _minutes(pipelines: Sequence[Record]) -> str:
    minutes = [each["seconds"] / 60 for each in pipelines]
    return f"median {statistics.median(minutes):.2f}, most {max(minutes):.2f}"


def _claims(verdict: Record) -> str:
    changes = {"fitness": verdict["gain"]["change"]} if verdict.get("gain") else {}
    rows = verdict.get("metrics", [])
    changes |= {row["metric"]: row["change"] for row in rows if row["metric"] in GUARDRAILS}
    if "wall_time" in changes:
        changes.pop("latency", None)
    return ", ".join(f"{name} {change:+.0%}" for name, change in changes.items())


def _changes(gain: Gain | None) -> str:
    changes = {"fitness": gain.fitness, **gain.metrics} if gain and gain.metrics else {}
    return ", ".join(f"{name} {change}" for name, change in changes.items())


def _standing(gain: Gain | None) -> str:
    if gain is None:
        return ""
    if gain.fault:
        return f"refuted: {gain.fault}"
    standing = "yes" if gain.holds else "refuted" if gain.is_refuted else "no, but not refuted"
    return f"{standing}; same output"


def _table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [heads, ["---"] * len(heads), *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--answers", action="store_true", help="also list every tuning")
    add_results_option(parser)
    options = parser.parse_args()
    results = options.results
    pipelines = [e for kind in ("tuning", "no_effect", "comparison") for e in results.find(kind)]
    if not pipelines:
        parser.error("the results file has no pipeline")
    for variant in dict.fromkeys(each["variant"] for each in pipelines):
        print(f"## {variant}\n")
        if tunings := results.find("tuning", variant=variant):
            if options.answers:
                print(answers_table(results, tunings))
            print(programs_table(results, tunings))
            print(rivals_table(results, tunings))
        print(_table(["", "Measured"], headlines(results, variant).items()))


if __name__ == "__main__":
    main()
