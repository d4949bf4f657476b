"""Decides whether the two runs of a batch job's block take turns on the CPUs."""

import math
import statistics

from groningen.config.comparisons import ARM_IDS, margins_of
from groningen.config.groups import is_server, is_sized
from groningen.reasons import make_reason, verbatim
from groningen.scoring.fitness import log_limits, weights_of
from groningen.scoring.measuring import TIMED_BY_THE_LOG
from groningen.scoring.reasons import why_invalid
from groningen.scoring.same_work import new_exception, user_seconds
from groningen.services.console.conductor.overlap import may_overlap
from groningen.services.console.conductor.state import GroupState
from groningen.v1 import trial_pb2 as pb
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.reason_pb2 import Reason
from groningen.v1.trial_pb2 import Execution, Trial

# A suspended job's sleeps run on, so turns hide up to half of its idle time.
_MAX_IDLE_SHARE = 0.05
# Less idle time than this is only a few samples.
_NOTICEABLE_IDLE_SECONDS = 0.05
# A job that works until a time on the clock does half of its work in turns.
_MIN_CPU_SHARE = 0.65
_MEMORY_MARGIN = 1.3
# Work that a timer starts doubles in turns. The ratio of two programs' CPU times may move this
# much, beyond what a pair's deviation explains.
_MAX_CPU_SHIFT, _CPU_DEVIATION = 0.10, 0.08
# After so many of a block's trials in turns have been lost, the block runs without.
_MAX_TRIAL_COUNT = 6


def takes_turns(state: GroupState) -> bool:
    """Return whether the last block's trials are to take turns, if they all start now."""
    tried_count = sum(each.takes_turns for each in state.last_block_trials())
    return tried_count < _MAX_TRIAL_COUNT and would_gain(state) and may_overlap(state)


def would_gain(state: GroupState) -> bool:
    """Return whether turns would measure the last block truly, if two copies may overlap."""
    config, block = state.config, state.blocks[-1]
    if is_server(config) or is_sized(config) or not block.only_time_is_open:
        return False
    if _needs_pauses(config) or not _fit_in_memory(state):
        return False
    # No turns follow a harm, so only the last pair in turns can show one.
    last_pair = [each for each in state.trials if each.takes_turns][-2:]
    return _is_busy(state) and not any(_harm(state, each) for each in last_pair)


def reason_to_restart(state: GroupState) -> Reason | None:
    """Return why the last block's runs in turns can't count, or None if they can."""
    if not state.blocks or is_server(state.config):
        return None
    for trial in state.last_block_trials():
        is_new = trial.number > state.blocks[-1].restarted_after_trial_number
        if not (is_new and trial.takes_turns and trial.HasField("validity")):
            continue
        if cause := _harm(state, trial):
            return make_reason("TURNS_ENDED", number=trial.number, cause=cause)
        if not trial.validity.valid:
            # Its rerun alone couldn't be paired with the other run, which took turns.
            return make_reason("TURN_LOST", number=trial.number, cause=why_invalid(trial.validity))
    return None


def _needs_pauses(config: PipelineConfig) -> bool:
    scoring = config.scoring
    names = {*weights_of(scoring), *log_limits(scoring)}
    names |= {each.metric for each in scoring.safety_limits}
    if config.HasField("comparison"):
        names |= margins_of(config, have_like_jvms=True).keys()
    return scoring.classic or not names.isdisjoint(TIMED_BY_THE_LOG)


def _fit_in_memory(state: GroupState) -> bool:
    """Return whether each run fits in half of the memory, which is its limit in turns."""
    arm_ids = state.blocks[-1].arm_ids
    peaks = (each.execution.peak_memory_bytes for each in state.trials if each.arm_id in arm_ids)
    return 2 * _MEMORY_MARGIN * max(peaks, default=0) < state.brief_profile.available_memory_bytes


def _is_busy(state: GroupState) -> bool:
    """Return whether each arm that was sampled alone has had a run that was hardly ever idle."""
    shares: dict[str, float] = {}
    for trial in state.trials_like(pb.PURPOSE_PROBE):
        run = trial.execution
        if trial.validity.valid and run.HasField("idle_seconds") and not trial.takes_turns:
            share = run.idle_seconds / run.wall_seconds
            shares[trial.arm_id] = min(share, shares.get(trial.arm_id, share))
    return max(shares.values(), default=1) <= _MAX_IDLE_SHARE


def _harm(state: GroupState, trial: Trial) -> Reason | None:
    """Return how turns may have changed what a trial did or measured, or None."""
    run = trial.execution
    if not (trial.takes_turns and run.HasField("idle_seconds")):
        return None
    if trial.validity.reason == pb.INVALID_REASON_UNMEASURED:
        return trial.validity.coded_detail
    if run.ending != pb.ENDING_EXITED:
        return None
    alone = _runs_alone(state, trial, trial.arm_id)
    if run.work.check_failure:
        return verbatim(run.work.check_failure)
    if line := new_exception(alone, run):
        return make_reason("THREAD_DIED", exception=line)
    if user_seconds(run) < _MIN_CPU_SHARE * min(map(user_seconds, alone), default=0):
        return make_reason("LESS_WORK_IN_TURNS")
    in_turns = [
        each.execution
        for each in state.trials
        if each.takes_turns and each.arm_id == trial.arm_id and each.number <= trial.number
    ]
    idle, wall = sum(e.idle_seconds for e in in_turns), sum(e.wall_seconds for e in in_turns)
    if idle > max(_MAX_IDLE_SHARE * wall, _NOTICEABLE_IDLE_SECONDS):
        return make_reason("IDLE_IN_TURNS", share=idle / wall)
    return _cpu_shift(state, trial)


def _cpu_shift(state: GroupState, trial: Trial) -> Reason | None:
    """Return a reason if turns change the ratio of the CPU times of two compared programs."""
    runs = [each for each in state.trials if each.number <= trial.number and each.takes_turns]
    shifts = []
    for arm_id in ARM_IDS:
        alone = _runs_alone(state, trial, arm_id)
        in_turns = [each.execution for each in runs if each.arm_id == arm_id]
        seconds = [[*filter(None, map(user_seconds, each))] for each in (in_turns, alone)]
        if not all(seconds):
            return None
        shifts.append(math.log(statistics.median(seconds[0]) / statistics.median(seconds[1])))
    allowed = _MAX_CPU_SHIFT + 2 * _CPU_DEVIATION / math.sqrt(len(runs) / 2)
    return make_reason("CPU_IN_TURNS") if abs(shifts[1] - shifts[0]) > allowed else None


def _runs_alone(state: GroupState, trial: Trial, arm_id: str) -> list[Execution]:
    """Return an arm's runs without turns that came before a trial."""
    return [
        each.execution
        for each in state.trials_like(trial.purpose)
        if each.validity.valid and not each.takes_turns and each.number < trial.number
        if each.arm_id == arm_id
    ]
