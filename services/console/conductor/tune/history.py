"""Summarises the trials of a tuning, for the search and for the verdict."""

import math
from collections.abc import Iterator

from groningen.arms import BASELINE
from groningen.config.groups import is_server
from groningen.config.loads import has_load
from groningen.frameworks.presets import mode_of
from groningen.hotspot.flags import HEAP
from groningen.scoring.live_set import keeps_growing, largest_live_set, measured_live_set
from groningen.scoring.measuring import breakdown_of, pressure_of
from groningen.scoring.metrics import LATENCY
from groningen.scoring.terms import widen_latency_guardrail
from groningen.services.console.conductor.host_speed import at_equal_speed
from groningen.services.console.conductor.state import GroupState, is_candidates_failure
from groningen.v1.config_pb2 import GOAL_THROUGHPUT, PipelineConfig, ScoringConfig
from groningen.v1.gc_pb2 import GcSummary
from groningen.v1.hypothesizer_pb2 import Observation, SearchHistory
from groningen.v1.trial_pb2 import PURPOSE_CALIBRATION, PURPOSE_CONFIRMATION, PURPOSE_SEARCH, Trial


def has_measured_a_candidate(state: GroupState) -> bool:
    return any(trial.arm_id != BASELINE for trial in state.measured_trials())


def settled_scoring(state: GroupState, scoring: ScoringConfig) -> ScoringConfig:
    """Return a copy of the scoring, with defaults chosen from the calibration's trials."""
    trials = list(calibration_trials(state))
    scoring = state.settled_scoring(scoring, trials)
    if unmeasured_part(state):
        # Only the wall time includes the work that other hosts do.
        scoring.goal, scoring.throughput_weight, scoring.footprint_weight = GOAL_THROUGHPUT, 1, 0
        scoring.ClearField("cpu_weight")
    if has_latency_allowance(state):
        widen_latency_guardrail(scoring, [each.execution.window for each in trials])
    return scoring


def has_latency_allowance(state: GroupState) -> bool:
    """Return whether the guardrail on latency is the default one for short windows under a load.

    A watch keeps 10%, since it later checks the flags against its own guardrails.
    """
    pipeline = state.pipeline
    is_owners = any(each.metric == LATENCY for each in pipeline.config.scoring.guardrails)
    return has_load(state.config.server) and not (is_owners or pipeline.watch_id or state.canaries)


def unmeasured_part(state: GroupState) -> str:
    """Return the name for the JVMs that a framework runs on other hosts, if there are any."""
    settings = state.brief_profile.framework_settings
    return mode_of(state.config.command.args, settings).unmeasured_part


def live_set_bytes(state: GroupState) -> int:
    """Return the largest live set that the trials, or the owner's logs, have shown."""
    known = state.config.search_space.known_live_set_bytes
    if known and state.config.search.confirm_only_block_count:
        # Two arms bound it less tightly than a whole search has. Only a measurement raises it.
        logs = (log for trial in state.trials for log in trial.gc_summaries.values())
        return max(known, measured_live_set(logs))
    real = state.trials_like(PURPOSE_CONFIRMATION)
    if any(each.validity.metrics for each in real):
        return max(known, largest_live_set(real, BASELINE))
    # Only the probe has run the real input, and a sample may hold far less data.
    logs = (log for trial in real for log in trial.gc_summaries.values())
    return max([known, *(log.heap_after_max_bytes for log in logs)])


def searched_live_set_bytes(state: GroupState) -> int:
    """Return the live set of the input that the search runs."""
    if state.config.command.sample_args:
        return largest_live_set(state.trials_like(PURPOSE_SEARCH), BASELINE)
    return live_set_bytes(state)


def calibration_logs(state: GroupState) -> list[GcSummary]:
    return [log for trial in calibration_trials(state) for log in trial.gc_summaries.values()]


def calibration_trials(state: GroupState) -> Iterator[Trial]:
    return (each for each in state.measured_trials() if each.purpose == PURPOSE_CALIBRATION)


def is_live_set_growing(state: GroupState) -> bool:
    logs = (log for trial in state.measured_trials() for log in trial.gc_summaries.values())
    return is_server(state.config) and keeps_growing(list(logs))


def heap_floor_bytes(state: GroupState) -> int:
    floor = math.ceil(state.config.search_space.heap_floor_ratio * live_set_bytes(state))
    if state.profile and is_live_set_growing(state):
        return max(floor, int(state.profile.flags[HEAP].value))
    return floor


def failed_arm_ids(state: GroupState) -> set[str]:
    rejected = {arm.id for arm in state.arms.values() if arm.rejection}
    return rejected | {trial.arm_id for trial in state.trials if is_candidates_failure(trial)}


def _search_config(state: GroupState) -> PipelineConfig:
    """Return the search's configuration, with no more candidates a generation than canaries."""
    if not (canaries := state.canaries) or canaries.subject_count == 1:
        return state.config
    config = state.counted_config()
    search, size = config.search, min(config.search.population_size, canaries.candidate_count)
    if search.stagnant_generation_count:
        search.stagnant_generation_count *= math.ceil(search.population_size / size)
    search.population_size, search.elite_count = size, min(search.elite_count, size - 1)
    return config


def search_history(state: GroupState) -> SearchHistory:
    # What a signal or the clock cut out before it could run may be proposed again.
    tried = {trial.arm_id for trial in state.trials} | failed_arm_ids(state)
    allowed = {name for name in tried if not state.arms[name].retired}
    run_blocks = {trial.block_number for trial in state.trials if trial.arm_id != BASELINE}
    generations = [
        generation
        for generation, block in zip(
            state.generations, state.blocks_for(PURPOSE_SEARCH), strict=True
        )
        if block.number in run_blocks or set(block.arm_ids) == {BASELINE}
    ]
    trials = state.trials_like(PURPOSE_SEARCH)
    return SearchHistory(
        config=_search_config(state),
        space=state.space,
        candidates={name: state.arms[name].candidate for name in sorted(allowed - {BASELINE})},
        generations=generations,
        observations=[
            Observation(
                arm_id=each.arm_id,
                trial_number=number,
                metrics=metrics,
                pressure=pressure_of(each),
                breakdown=breakdown_of(each) if each.arm_id == BASELINE else None,
            )
            for number, (each, metrics) in enumerate(
                zip(trials, at_equal_speed(state.config, trials), strict=True), 1
            )
            if metrics and each.arm_id in allowed
        ],
        invalid_arm_ids=sorted(failed_arm_ids(state) & allowed),
        heap_floor_bytes=heap_floor_bytes(state),
        live_set_bytes=searched_live_set_bytes(state),
        baseline_live_set_bytes=largest_live_set(calibration_trials(state), BASELINE),
        earlier=state.earlier,
    )
