import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, cast, get_args

from groningen.cli.options.fleet import memory_size, policy
from groningen.cli.running import report_files
from groningen.cli.views.terminal import print_json
from groningen.config.syntax.durations import EXAMPLES, parse_duration
from groningen.errors import GroningenError, InputError
from groningen.simulation.outcome import simulate
from groningen.simulation.scenario import Failure, Part, Scenario, Size
from groningen.simulation.table import print_table

_POLICY_OPTIONS = ("fitness", "good-enough", "share-threshold", "reserve-after")
# --compare may change only the options that leave the simulated trials the same.
_COMPARABLE = ("hosts", "host-size", "schedulers", *_POLICY_OPTIONS)
_MAX_COMPARISONS = 5


def run(
    given: Mapping[str, Any],
    changes: Sequence[str],
    time_limit: str,
    plot: Path | None,
    as_json: bool,
) -> None:
    scenarios = _scenarios(given, changes)
    if not (limit := parse_duration(time_limit)):
        raise InputError(f"--max-time takes {EXAMPLES}, not {time_limit!r}")
    if plot:
        report_files.require_writable(plot)
    outcomes = []
    for change, scenario in scenarios.items():
        outcomes.append(simulate(scenario, limit.total_seconds()))
        outcomes[-1].report.change = change
    first, *others = (each.report for each in outcomes)
    if as_json:
        first.alternatives.extend(others)
        print_json(first)
    else:
        print_table(outcomes)
    if plot:
        from groningen.simulation.plot import page_of

        report_files.write(plot, page_of(outcomes))
    if any(each.report.reached_time_limit for each in outcomes):
        raise GroningenError(f"cut short after {time_limit}; raise --max-time or lower --trials")


def _scenarios(given: Mapping[str, Any], changes: Sequence[str]) -> dict[str, Scenario]:
    """Return the base scenario under the key "", and one for each --compare change."""
    if len(changes) > _MAX_COMPARISONS:
        raise InputError(f"--compare can be given at most {_MAX_COMPARISONS} times")
    found = {"": (first := _scenario(given))}
    for change in changes:
        name, _, value = change.partition("=")
        if name not in _COMPARABLE or not value:
            names = ", ".join(_COMPARABLE)
            raise InputError(f"--compare takes OPTION=VALUE for one of {names}; not {change!r}")
        try:
            found[change] = _scenario({**given, name: value}, first.arrival_rate)
        except InputError as error:
            raise InputError(f"with {change}, {error}") from None
    return found


def _scenario(given: Mapping[str, Any], arrival_rate: float | None = None) -> Scenario:
    fields: dict[str, Any] = {"given_arrival_rate": arrival_rate}
    for name, (field, read, form) in _READERS.items():
        if given[name] is not None:
            try:
                fields[field] = read(given[name])
            except ValueError:
                raise InputError(f"--{name} takes {form}, not {given[name]!r}") from None
    return Scenario(**fields, policy=policy(*(given[name] for name in _POLICY_OPTIONS)))


def _ratio(text: str) -> tuple[float, float]:
    first, second = text.split(":")
    return float(first), float(second)


def _seconds(text: str) -> float:
    if (time := parse_duration(text)) is None:
        raise ValueError(text)
    return time.total_seconds()


def _time_range(text: str) -> tuple[float, float]:
    # In 1-5m, both are minutes.
    if one_unit := re.fullmatch(r"([0-9.]+)-[0-9.]+([a-z]+)", text):
        text = text.replace("-", f"{one_unit[2]}-")
    shortest, is_range, longest = text.partition("-")
    return _seconds(shortest), _seconds(longest if is_range else shortest)


def _size(text: str, weight: float = 1) -> Size:
    cpus, memory = text.split(":")
    return Size(float(cpus), memory_size("a size's memory", memory) or 0, weight)


def _mix(text: str) -> tuple[Size, ...]:
    parts = (part.strip().partition("=") for part in text.split(","))
    return tuple(_size(size, float(weight) if has else 1) for size, has, weight in parts)


def _failures(texts: Sequence[str]) -> tuple[Failure, ...]:
    failures = []
    for text in texts:
        part, has_time, time = text.partition("@")
        if part not in get_args(Part) or (has_time and parse_duration(time) is None):
            raise InputError(
                f"--fail takes scheduler, cluster or host, like host@30s; not {text!r}"
            )
        failures.append(Failure(cast(Part, part), _seconds(time) if has_time else None))
    return tuple(failures)


# For each option: its Scenario field, a parser that may raise ValueError, and the expected form.
_READERS: dict[str, tuple[str, Callable[[Any], object], str]] = {
    "clusters": ("cluster_count", int, "a whole number"),
    "hosts": ("host_count", int, "a whole number"),
    "schedulers": ("scheduler_count", int, "a whole number"),
    "trials": ("trial_count", int, "a whole number"),
    "trials-per-block": ("trials_per_block", int, "a whole number"),
    "users": ("user_count", int, "a whole number"),
    "seed": ("seed", int, "a whole number"),
    "arrival-rate": ("given_arrival_rate", float, "a number"),
    "imbalance": ("imbalance", _ratio, "a ratio like 5:0"),
    "duration": ("trial_seconds", _time_range, "a time or a range, like 90s or 10s-15s"),
    "host-size": ("host_size", _size, "CPUs and memory, like 8:32g"),
    "trial-sizes": ("trial_sizes", _mix, "sizes with any weights, like 2:8g=3,4:16g"),
    "fail": ("failures", _failures, "a part that fails"),
}
