"""The arithmetic by which the benchmark suite judges answers and sums them up."""

import math

import pytest

from benchmarks.suite.gains import gain_of
from benchmarks.suite.report import headlines
from benchmarks.suite.results import Results


def run(seconds, memory, output="same"):
    return {"wall_time": seconds, "peak_memory": memory, "output": output}


@pytest.mark.parametrize(
    ("runs", "holds", "is_refuted"),
    [
        ([run(1, 25), run(1, 25), run(1, 25)], True, False),
        ([run(0.9, 25), run(1.1, 25), run(1.3, 25)], False, False),
        ([run(1.19, 25), run(1.2, 25), run(1.21, 25)], False, True),
        ([run(1, 104), run(1, 105), run(1, 106)], False, True),
        ([run(1, 25), run(1, 25, "other")], False, True),
        ([run(1, 25), {"failure": "out of memory"}], False, True),
    ],
)
def test_an_answer_is_refuted_only_beyond_the_noise(runs, holds, is_refuted):
    gain = gain_of("-Xa", [{"runs": {"": run(1, 100), "-Xa": each}} for each in runs])
    assert (gain.holds, gain.is_refuted) == (holds, is_refuted)


def test_the_headlines_count_a_job_without_an_answer_as_no_gain(tmp_path):
    written = Results(tmp_path / "results.jsonl")
    for variant, run_count, outcome, flags in [
        ("default", 20, "IMPROVED", ["-Xa"]),
        ("default", 50, "KEEP_CURRENT", []),
        ("--max-trials 200", 200, "IMPROVED", ["-Xb"]),
    ]:
        tuning = {"run_count": run_count, "outcome": outcome, "verdict": {"flags": flags}}
        written.add("tuning", program="h2", size=1, variant=variant, **tuning)
    for speed in (1, 3):
        runs = {"": run(speed, 160), "-Xa": run(speed, 40), "-Xb": run(speed, 10)}
        written.add("block", program="h2", size=1, runs=runs)

    results = Results(tmp_path / "results.jsonl")
    assert math.isclose(gain_of("-Xa", results.find("block")).fitness.estimate, 1)
    figures = headlines(results, "default")
    assert figures["runs to a verdict for a batch job"] == "median 35, most 50"
    assert figures["jobs with a gain of 15% to be had"].startswith("`IMPROVED` 1 of 2")
    assert figures["the gain, as a share of what 200 runs find"].startswith("25%")
    assert figures["the demo"] == "not measured"
