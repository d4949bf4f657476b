"""A row for each plain number and duration of the configuration: its range and its default.

A driver's definition has the rows for its section. What depends on another field is
code, in `defaults.py`, `groups.py` and `checks/`.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta

from google.protobuf.duration_pb2 import Duration

from groningen.config.checks.violations import Violations
from groningen.config.drivers import all_drivers
from groningen.config.limits import DAY_SECONDS, MAX_TRIAL_SECONDS
from groningen.v1.config_pb2 import PipelineConfig

_WEEK = MAX_TRIAL_SECONDS


@dataclass(frozen=True)
class FieldRange:
    """The allowed range and the default of one field. For a duration they are in seconds."""

    field: str
    what: str
    low: float
    high: float
    default: float | None = None
    # Whether a running pipeline may be updated with another value. In a group's sections, only a
    # field that doesn't affect a trial's measurements may be.
    is_changeable: bool = False


_RANGES = {
    "search_space": [
        FieldRange("heap_floor_ratio", "the heap floor", 0, 100, 1.5, True),
        FieldRange("known_live_set_bytes", "the known live set", 0, 1 << 50, None, True),
    ],
    "search": [
        FieldRange("population_size", "the population", 2, 200, None, True),
        FieldRange("elite_count", "the number of elites", 0, 199, 1, True),
        FieldRange("tournament_size", "the tournament size", 1, 200, 3, True),
        FieldRange("crossover_count", "the number of crossovers", 0, 100, 2, True),
        FieldRange("mutation_probability", "the mutation probability", 0, 1, 0.15, True),
        FieldRange("stagnant_generation_count", "the stagnant generations", 0, 10_000, None, True),
    ],
    "budget": [FieldRange("max_time", "the time budget", 0.001, 3650 * DAY_SECONDS, None, True)],
    "sync": [FieldRange("max_generation_time", "a generation", 0.1, _WEEK, None, True)],
    "server": [
        FieldRange("ready_timeout", "the time to get ready", 1, _WEEK, 60, True),
        FieldRange("max_warmup", "the warm-up", 0, _WEEK, 50),
        FieldRange("window", "the window", 1, _WEEK, 20),
        FieldRange("poll_interval", "the time between polls", 0.1, _WEEK, 2),
    ],
    "placement": [
        FieldRange("network_megabits_per_second", "a trial's bandwidth", 0, 10**7, None, True)
    ],
}


def all_ranges() -> dict[str, Sequence[FieldRange]]:
    return {**_RANGES, **{each.name: each.ranges for each in all_drivers()}}


def fill(config: PipelineConfig, *sections: str) -> PipelineConfig:
    """Set the unset fields of those sections to their defaults, in place, and return the config."""
    for name in sections:
        section = getattr(config, name)
        for each in all_ranges()[name]:
            if each.default is not None and not section.HasField(each.field):
                is_duration = isinstance(getattr(section, each.field), Duration)
                value = timedelta(seconds=each.default) if is_duration else each.default
                section.MergeFrom(type(section)(**{each.field: value}))
    return config


def check_ranges(
    config: PipelineConfig, path_of: Callable[[str, str], str], found: Violations
) -> None:
    """Add each field that is out of range to `found`. `path_of` says where it was written."""
    for name, ranges in all_ranges().items():
        given = {field.name: value for field, value in getattr(config, name).ListFields()}
        for each in (each for each in ranges if each.field in given):
            value = given[each.field]
            check = found.seconds if isinstance(value, Duration) else found.between
            check(path_of(name, each.field), each.what, value, each.low, each.high)


def paths(*, changeable: bool) -> Iterator[str]:
    for name, ranges in all_ranges().items():
        yield from (f"{name}.{e.field}" for e in ranges if e.is_changeable == changeable)
