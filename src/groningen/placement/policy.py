"""The operator's settings for placing blocks, and parsers for their command-line options."""

import math
from dataclasses import dataclass

from groningen.config.syntax.durations import parse_duration
from groningen.errors import InputError, suggestion

# The weights of CPU, memory and network for each family of calculators.
_RESOURCES = {
    "cpu": (1, 0, 0),
    "memory": (0, 1, 0),
    "network": (0, 0, 1),
    "cpu-memory": (1 / 2, 1 / 2, 0),
    "all": (1 / 3, 1 / 3, 1 / 3),
}
# A host's fitness is the first number, plus the other three times the share of CPU, memory and
# network that would be in use with the block on the host.
CALCULATORS: dict[str, tuple[float, ...]] = {
    **{f"{name}-packer": (0, *each) for name, each in _RESOURCES.items()},
    **{f"{name}-spreader": (1, *(-w for w in each)) for name, each in _RESOURCES.items()},
}


@dataclass(frozen=True)
class Policy:
    # Calculators and plug-ins, with weights that sum to 1.
    fitness: tuple[tuple[str, float], ...] = (("cpu-memory-packer", 1.0),)
    # Pairs of (score, seconds): after that long, a host with that score ends the search.
    good_enough: tuple[tuple[float, float], ...] = ()
    # How many blocks may wait in a queue before any is moved to another cluster. With None, only
    # blocks that can never run in their cluster are moved.
    share_threshold: int | None = 0
    # After a block has waited this long, a host may be kept free for it.
    reserve_after_seconds: float = 60

    def enough_after(self, seconds: float) -> float:
        scores = [score for score, since in self.good_enough if seconds >= since]
        return min(scores, default=math.inf)


def parse_fitness(text: str) -> tuple[tuple[str, float], ...]:
    """Parse text like "cpu-packer=2,mine.py:fitness" into names and weights that sum to 1."""
    weights: dict[str, float] = {}
    for part in text.split(","):
        name, has_weight, weight = part.strip().partition("=")
        if name not in CALCULATORS and ":" not in name:
            hint = suggestion(name, CALCULATORS) or f"; there are {', '.join(CALCULATORS)}"
            raise InputError(f"there is no fitness calculator {name!r}{hint}")
        weights[name] = _number(weight, f"the weight of {name}", 1e6) if has_weight else 1.0
    return tuple((name, weight / sum(weights.values())) for name, weight in weights.items())


def parse_good_enough(text: str) -> tuple[tuple[float, float], ...]:
    """Parse text like "0.9,0.5@5ms" into scores, each with the seconds after which it applies."""
    rules = []
    for part in text.split(","):
        score, has_time, time = part.strip().partition("@")
        if (since := parse_duration(time if has_time else "0s")) is None:
            raise InputError(f"a score's time is like 5ms, not {time!r}")
        rules.append((_number(score, "a score that is good enough", 1), since.total_seconds()))
    return tuple(rules)


def _number(text: str, what: str, maximum: float) -> float:
    try:
        if 0 < float(text) <= maximum:
            return float(text)
    except ValueError:
        pass
    raise InputError(f"{what} must be above 0 and at most {maximum:,.0f}, not {text!r}")
