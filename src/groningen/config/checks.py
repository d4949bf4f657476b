"""Refuses a configuration that can't work, before anything runs.

What depends on the subject's JVM is checked by the generator, as soon as that JVM has started.
"""

import collections
import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from groningen.config.defaults import MAX_TRIAL_COUNT
from groningen.errors import InputError, suggestion
from groningen.jvm.collectors import SELECTORS
from groningen.jvm.flags import settings_of
from groningen.jvm.sizes import parse_size
from groningen.scoring.metrics import METRICS
from groningen.stats.power import MAX_BLOCK_COUNT, MIN_BLOCK_COUNT
from groningen.v1.config_pb2 import (
    ALGORITHM_GUIDED,
    Algorithm,
    CommandConfig,
    FlagRule,
    Goal,
    PipelineConfig,
    ScoringConfig,
    SearchConfig,
    SearchSpaceConfig,
)

MAX_CONFIG_BYTES = 256 * 1024
MAX_TRIAL_SECONDS = 7 * 24 * 3600
MAX_GENE_VALUE_COUNT = 4096
CALIBRATION_TRIAL_COUNT = 3
# The probe and the calibration.
SET_UP_TRIAL_COUNT = 1 + CALIBRATION_TRIAL_COUNT
# Three candidates and the baseline.
_SMALLEST_SEARCH = 4


def min_trial_count(config: PipelineConfig) -> int:
    """The smallest budget that can end in a confirmed answer."""
    if blocks := config.search.confirm_only_block_count:
        return SET_UP_TRIAL_COUNT + 2 * blocks
    return SET_UP_TRIAL_COUNT + _SMALLEST_SEARCH + 2 * MIN_BLOCK_COUNT


def check_config(config: PipelineConfig) -> None:
    """Takes a configuration with its defaults filled in. Raises InputError."""
    if config.ByteSize() > MAX_CONFIG_BYTES:
        raise InputError(f"the configuration is larger than {MAX_CONFIG_BYTES // 1024} kB")
    _check_command(config.command)
    _check_space(config.search_space)
    _check_search(config.search)
    _check_scoring(config.scoring)
    if config.budget.max_trial_count < min_trial_count(config):
        raise InputError(
            f"a budget of {config.budget.max_trial_count} trials is too small to confirm "
            f"anything; it takes at least {min_trial_count(config)}"
        )
    _between("the number of trials", config.budget.max_trial_count, 1, MAX_TRIAL_COUNT)
    if config.budget.HasField("max_time") and config.budget.max_time.ToMilliseconds() <= 0:
        raise InputError("the time budget must be more than zero")


def _between(what: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise InputError(f"{what} must be from {low:,.10g} to {high:,.10g}, not {value:,.10g}")


def _once_each(what: str, names: Iterable[str]) -> None:
    for name, count in collections.Counter(names).items():
        if count > 1:
            raise InputError(f"{name} has more than one {what}")


def _check_command(command: CommandConfig) -> None:
    if not command.args or not command.args[0]:
        raise InputError("there is no command to tune")
    if any("\0" in text for text in (*command.args, command.working_directory)):
        raise InputError("the command has a NUL character in it")
    if not PurePosixPath(command.working_directory).is_absolute():
        raise InputError("the command's working directory must be an absolute path")
    start_seconds = command.jvm_start_timeout.ToMilliseconds() / 1000
    _between("the JVM's start timeout in seconds", start_seconds, 0.1, MAX_TRIAL_SECONDS)
    if command.HasField("deadline"):
        seconds = command.deadline.ToMilliseconds() / 1000
        _between("a trial's deadline in seconds", seconds, 0.1, MAX_TRIAL_SECONDS)
    _between("the number of restarts", command.max_restart_count, 0, 50)


def _check_space(space: SearchSpaceConfig) -> None:
    if not set(space.collectors) <= set(SELECTORS):
        raise InputError("the list of collectors has one that can't be tuned")
    _between("the heap floor", space.heap_floor_ratio, 0, 100)
    _between("the known live set", space.known_live_set_bytes, 0, 1 << 50)
    _once_each("rule", (rule.name for rule in space.flags))
    for rule in space.flags:
        _check_rule(rule)


def _check_rule(rule: FlagRule) -> None:
    if not re.fullmatch(r"\w+", rule.name, re.ASCII):
        raise InputError(f"{rule.name!r} is not the name of a flag")
    match rule.WhichOneof("rule"):
        case "range":
            _check_range(rule)
        case "pin" | "choices":
            values = rule.choices.values or [rule.pin]
            _between(f"the number of values of {rule.name}", len(values), 1, MAX_GENE_VALUE_COUNT)
            for value in values:
                if not settings_of(f"-XX:{rule.name}={value}"):
                    raise InputError(f"{value!r} is not a value for {rule.name}")
        case None:
            raise InputError(f"the rule for {rule.name} says nothing")


def _check_range(rule: FlagRule) -> None:
    given = rule.range
    low, high, step = (parse_size(text) for text in (given.low, given.high, given.step or "1"))
    if low is None or high is None or step is None:
        raise InputError(
            f"the range of {rule.name} needs whole numbers or sizes, like 1..8 or 64m..2g"
        )
    if low > high:
        raise InputError(f"the range of {rule.name} is empty: {given.low} is above {given.high}")
    if step <= 0:
        raise InputError(f"the step of {rule.name} must be more than zero")
    if given.step and (high - low) // step >= MAX_GENE_VALUE_COUNT:
        raise InputError(
            f"the range of {rule.name} has more than {MAX_GENE_VALUE_COUNT} values; "
            "use a larger step"
        )


def _check_search(search: SearchConfig) -> None:
    if search.algorithm not in Algorithm.values():
        raise InputError(f"there is no algorithm number {search.algorithm}")
    if search.warm_start_pipeline_id and search.algorithm != ALGORITHM_GUIDED:
        raise InputError("only the guided algorithm can take a warm start")
    _between("the population", search.population_size, 2, 200)
    _between("the number of elites", search.elite_count, 0, search.population_size - 1)
    _between("the tournament size", search.tournament_size, 1, 200)
    _between("the number of crossovers", search.crossover_count, 0, 100)
    _between("the mutation probability", search.mutation_probability, 0, 1)
    _between("the number of stagnant generations", search.stagnant_generation_count, 0, 10_000)
    _between("the number of hand-picked candidates", len(search.candidates), 0, 200)
    for flag in (flag for candidate in search.candidates for flag in candidate.flags):
        if not settings_of(flag):
            raise InputError(f"a candidate takes -Xmx, -Xms, -Xmn and -XX flags, not {flag!r}")
    if blocks := search.confirm_only_block_count:
        _between("the number of blocks", blocks, MIN_BLOCK_COUNT, MAX_BLOCK_COUNT)
        if len(search.candidates) > 1 or not (search.candidates or search.warm_start_pipeline_id):
            raise InputError("a confirmation without a search takes one candidate or a warm start")


def _check_scoring(scoring: ScoringConfig) -> None:
    if scoring.goal not in Goal.values():
        raise InputError(f"there is no goal number {scoring.goal}")
    weights = (scoring.latency_weight, scoring.throughput_weight, scoring.footprint_weight)
    for weight in weights:
        _between("a weight", weight, 0, 1e12)
    if not any(weights):
        raise InputError("at least one weight must be more than zero")
    guarded = [guardrail.metric for guardrail in scoring.guardrails]
    _once_each("guardrail", guarded)
    for metric in guarded + [limit.metric for limit in scoring.safety_limits]:
        if metric not in METRICS:
            hint = suggestion(metric, METRICS) or f"; the metrics are {', '.join(METRICS)}"
            raise InputError(f"there is no metric {metric!r}{hint}")
    for guardrail in scoring.guardrails:
        _between(
            f"the guardrail on {guardrail.metric} in %", guardrail.max_increase * 100, -99, 1e6
        )
    for limit in scoring.safety_limits:
        _between(f"the limit on {limit.metric}", limit.max_value, 0, 1e18)
