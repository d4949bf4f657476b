"""Refuses a configuration that can't work, before anything runs.

What depends on the subject's JVM is checked by the generator, as soon as that JVM has started.
"""

import re
from collections.abc import Sequence

from groningen.config.checks.comparison import check_comparison
from groningen.config.checks.flags import check_flags
from groningen.config.checks.group import check_clusters, check_group
from groningen.config.checks.metrics import check_metric
from groningen.config.checks.trace import check_trace
from groningen.config.checks.violations import Violations
from groningen.config.defaults import MAX_TRIAL_COUNT, planned_trial_count
from groningen.config.groups import resolve
from groningen.config.limits import (
    LAST,
    MAX_CANDIDATE_COUNT,
    MAX_CONFIG_BYTES,
    MAX_GENE_VALUE_COUNT,
    SET_UP_TRIAL_COUNT,
)
from groningen.config.ranges import check_ranges
from groningen.config.webhooks import check_webhooks
from groningen.hotspot.collectors import SELECTORS
from groningen.hotspot.flags import settings_of
from groningen.scoring.fitness import THROUGHPUT, measures_of
from groningen.sizes import parse_size
from groningen.stats.power import MAX_BLOCK_COUNT, MIN_BLOCK_COUNT
from groningen.v1 import config_pb2 as pb
from groningen.v1.config_pb2 import FlagRule, HandPickedCandidate, PipelineConfig

# Three candidates and the baseline.
_SMALLEST_SEARCH = 4
_MEASURE_FIELDS = ("latency_metric", "throughput_metric", "footprint_metric")
_MAX_SNAPSHOTS_BYTES = 1024 * 1024


def min_trial_count(config: PipelineConfig) -> int:
    """Return the smallest budget of trials that can end in a confirmed answer."""
    if planned := planned_trial_count(config):
        return planned
    if blocks := config.search.confirm_only_block_count:
        return SET_UP_TRIAL_COUNT + 2 * blocks
    return SET_UP_TRIAL_COUNT + _SMALLEST_SEARCH + 2 * MIN_BLOCK_COUNT


def is_pipeline_id(text: str) -> bool:
    return text != LAST and bool(re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,62}", text))


def check_config(config: PipelineConfig) -> None:
    """Check a configuration, whose defaults must be filled in. Raises ConfigError."""
    found = Violations()
    if config.ByteSize() > MAX_CONFIG_BYTES:
        found.add("", f"the configuration is larger than {MAX_CONFIG_BYTES // 1024} kB")
        found.raise_any()
    check_clusters(config, found)
    found.raise_any()

    if config.id and not is_pipeline_id(config.id):
        found.add("id", f"an id is up to 63 letters, digits, dots, - and _, and is not {LAST!r}")
    groups = resolve(config)
    if sum(group.config.ByteSize() for group in groups) > _MAX_SNAPSHOTS_BYTES:
        found.add("clusters", "the groups' configurations come to more than 1 MB together")
    for group in groups:
        check_group(group, found)
        check_ranges(group.config, group.path_of, found)
        prefix, level = group.levels[-1]
        if isinstance(level, pb.SubjectGroupConfig):
            _check_candidates(f"{prefix}candidates", level.candidates, found)
    _check_space(config.search_space, found)
    _check_search(config.search, found)
    for group in groups:
        _check_scoring(config.scoring, group.config, found)
        if config.HasField("comparison"):
            check_comparison(group.config, found)
        if config.HasField("trace"):
            check_trace(group.config, found)
    _check_budget(config, found)
    _check_sync(config.sync, found)
    check_webhooks(config.webhooks, found)
    found.raise_any()


def _check_candidates(
    field: str, candidates: Sequence[HandPickedCandidate], found: Violations
) -> None:
    found.between(field, "the number of candidates", len(candidates), 0, MAX_CANDIDATE_COUNT)
    for index, candidate in enumerate(candidates):
        check_flags(f"{field}[{index}].flags", candidate.flags, found)


def _check_space(space: pb.SearchSpaceConfig, found: Violations) -> None:
    if not set(space.collectors) <= set(SELECTORS):
        found.add("search_space.collectors", "the list of collectors has one that can't be tuned")
    names = (rule.name for rule in space.flags)
    found.once_each("search_space.flags[{}].name", "has more than one rule", names)
    for index, rule in enumerate(space.flags):
        _check_rule(f"search_space.flags[{index}]", rule, found)


def _check_rule(path: str, rule: FlagRule, found: Violations) -> None:
    if not re.fullmatch(r"\w+", rule.name, re.ASCII):
        found.add(f"{path}.name", f"{rule.name!r} is not the name of a flag")
        return
    match kind := rule.WhichOneof("rule"):
        case "range":
            if problem := _range_problem(rule):
                found.add(f"{path}.range", problem)
        case "pin" | "choices":
            field, values = f"{path}.{kind}", rule.choices.values or [rule.pin]
            what = f"the number of values of {rule.name}"
            found.between(field, what, len(values), 1, MAX_GENE_VALUE_COUNT)
            for value in values:
                if not settings_of(f"-XX:{rule.name}={value}"):
                    found.add(field, f"{value!r} is not a value for {rule.name}")
        case _ if not rule.keep:
            found.add(path, f"the rule for {rule.name} says nothing")


def _range_problem(rule: FlagRule) -> str:
    given = rule.range
    low, high, step = (parse_size(text) for text in (given.low, given.high, given.step or "1"))
    if low is None or high is None or step is None:
        return f"the range of {rule.name} needs whole numbers or sizes, like 1..8 or 64m..2g"
    if low > high:
        return f"the range of {rule.name} is empty: {given.low} is above {given.high}"
    if step <= 0:
        return f"the step of {rule.name} must be more than zero"
    if given.step and (high - low) // step >= MAX_GENE_VALUE_COUNT:
        return (
            f"the range of {rule.name} has more than {MAX_GENE_VALUE_COUNT} values; "
            "use a larger step"
        )
    return ""


def _check_search(search: pb.SearchConfig, found: Violations) -> None:
    if search.algorithm not in pb.Algorithm.values():
        found.add("search.algorithm", f"there is no algorithm number {search.algorithm}")
    if search.warm_start_pipeline_id and search.algorithm != pb.ALGORITHM_GUIDED:
        found.add("search.algorithm", "only the guided algorithm can take a warm start")
    maximum = max(1, search.population_size - 1)
    if search.elite_count > maximum:
        found.between("search.elite_count", "the number of elites", search.elite_count, 0, maximum)
    _check_candidates("search.candidates", search.candidates, found)
    if blocks := search.confirm_only_block_count:
        field = "search.confirm_only_block_count"
        found.between(field, "the number of blocks", blocks, MIN_BLOCK_COUNT, MAX_BLOCK_COUNT)
        if len(search.candidates) > 1 or not (search.candidates or search.warm_start_pipeline_id):
            found.add(field, "a confirmation without a search takes one candidate or a warm start")


def _check_scoring(scoring: pb.ScoringConfig, snapshot: PipelineConfig, found: Violations) -> None:
    """Check the scoring as it was written, against the metrics that one group has."""
    if scoring.goal not in pb.Goal.values():
        found.add("scoring.goal", f"there is no goal number {scoring.goal}")
    weights = ("latency_weight", "throughput_weight", "footprint_weight")
    for field in weights:
        found.between(f"scoring.{field}", "a weight", getattr(scoring, field), 0, 1e12)
    if not any(getattr(snapshot.scoring, field) for field in weights):
        found.add("scoring", "at least one weight must be more than zero")
    for field, metric in zip(_MEASURE_FIELDS, measures_of(snapshot.scoring), strict=True):
        if getattr(scoring, field):
            check_metric(f"scoring.{field}", metric, snapshot, found)
    guarded = (guardrail.metric for guardrail in scoring.guardrails)
    found.once_each("scoring.guardrails[{}].metric", "has more than one guardrail", guarded)
    for index, guardrail in enumerate(scoring.guardrails):
        path, what = f"scoring.guardrails[{index}]", f"the guardrail on {guardrail.metric} in %"
        if guardrail.metric != THROUGHPUT:
            check_metric(f"{path}.metric", guardrail.metric, snapshot, found)
        found.between(f"{path}.max_worsening", what, guardrail.max_worsening * 100, -99, 1e6)
    for index, limit in enumerate(scoring.safety_limits):
        path = f"scoring.safety_limits[{index}]"
        check_metric(f"{path}.metric", limit.metric, snapshot, found)
        found.between(
            f"{path}.worst_value", f"the limit on {limit.metric}", limit.worst_value, 0, 1e18
        )


def _check_budget(config: PipelineConfig, found: Violations) -> None:
    field, count = "budget.max_trial_count", config.budget.max_trial_count
    if count < min(min_trial_count(config), MAX_TRIAL_COUNT):
        found.add(
            field,
            f"a budget of {count} trials is too small to confirm anything; "
            f"it takes at least {min_trial_count(config)}",
        )
    else:
        found.between(field, "the number of trials", count, 1, MAX_TRIAL_COUNT)


def _check_sync(sync: pb.SyncConfig, found: Violations) -> None:
    if sync.mode not in pb.SyncMode.values():
        found.add("sync.mode", f"there is no mode number {sync.mode}")
