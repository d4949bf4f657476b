"""Works out from the blocks of plain runs what an arm gains, and whether a verdict holds."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from scipy import stats

from benchmarks.suite.plain import BASELINE
from benchmarks.suite.results import Record

# The default goal guards each of these metrics at this worsening. A job has the first and the last,
# and a server has the last three.
GUARDRAILS = {"wall_time": 0.05, "latency": 0.10, "request_cost": 0.05, "peak_memory": 0.10}
WORTHWHILE_GAIN = 0.15


@dataclass(frozen=True)
class Change:
    """A geometric mean's relative change, and its two-sided 95% interval."""

    estimate: float
    low: float
    high: float

    @classmethod
    def of(cls, log_ratios: Sequence[float]) -> "Change":
        mean, count = statistics.mean(log_ratios), len(log_ratios)
        if count == 1:
            return cls(math.expm1(mean), -1, math.inf)
        margin = float(stats.t.ppf(0.975, count - 1)) * statistics.stdev(log_ratios) / count**0.5
        return cls(*(math.expm1(mean + each) for each in (0, -margin, margin)))

    def __str__(self) -> str:
        interval = f" ({self.low:+.0%} to {self.high:+.0%})" if self.high < math.inf else ""
        return f"{self.estimate:+.0%}{interval}"


@dataclass(frozen=True)
class Gain:
    """How an arm differs from the baseline. `fault` says if it failed or changed the output."""

    fitness: Change
    metrics: dict[str, Change]
    fault: str = ""

    @property
    def holds(self) -> bool:
        """Say whether the estimates show a gain within every guardrail. Noise can deny this."""
        within = all(e.estimate <= GUARDRAILS.get(n, math.inf) for n, e in self.metrics.items())
        return not self.fault and self.fitness.estimate > 0 and within

    @property
    def is_refuted(self) -> bool:
        """Say whether there is a fault, or a whole interval is a loss or is beyond a guardrail."""
        beyond = any(e.low > GUARDRAILS.get(n, math.inf) for n, e in self.metrics.items())
        return bool(self.fault) or self.fitness.high < 0 or beyond

    @property
    def is_worthwhile(self) -> bool:
        return self.holds and self.fitness.estimate >= WORTHWHILE_GAIN


def gain_of(arm: str, blocks: Sequence[Record], reference: str = BASELINE) -> Gain | None:
    """Compare the arm with the reference in the blocks that have both, or return None."""
    pairs = [
        (e["runs"][reference], e["runs"][arm]) for e in blocks if {arm, reference} <= {*e["runs"]}
    ]
    if not pairs:
        return None
    if any("failure" in after for _, after in pairs):
        return Gain(Change(-1, -1, -1), {}, "a run failed")
    log_ratios = {
        name: [math.log(after[name] / before[name]) for before, after in pairs]
        for name in (*GUARDRAILS, "cpu_time", "time_to_ready")
        if name in pairs[0][0]
    }
    # Fitness is the default goal's, whatever the tuning's goal was.
    scored = (each for name, each in log_ratios.items() if name != "time_to_ready")
    fitness = [-statistics.mean(each) for each in zip(*scored, strict=True)]
    is_same = all(before["output"] == after["output"] for before, after in pairs)
    metrics = {name: Change.of(each) for name, each in log_ratios.items()}
    return Gain(Change.of(fitness), metrics, "" if is_same else "the output differs")


def has_worthwhile_gain(blocks: Sequence[Record]) -> bool:
    """Say whether any arm of these blocks gains 15% within the guardrails."""
    arms = {arm for block in blocks for arm in block["runs"]} - {BASELINE}
    return any(gain.is_worthwhile for arm in arms if (gain := gain_of(arm, blocks)))
