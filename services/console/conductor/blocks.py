"""Running one block: its order, which of its trials comes next, and that trial's deadline."""

import collections
import itertools
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from groningen.arms import BASELINE
from groningen.config.groups import is_server
from groningen.config.limits import MAX_TRIAL_SECONDS
from groningen.config.traces import TRACING_OF_ARMS
from groningen.messages import seconds_of
from groningen.services.console.conductor.budget import Budget
from groningen.services.console.conductor.state import (
    NO_POSITION,
    Change,
    GroupState,
    is_host_probe,
    is_rerun,
    may_be_our_doing,
)
from groningen.stats.power import MIN_BLOCK_COUNT
from groningen.v1 import trial_pb2 as pb
from groningen.v1.launch_pb2 import INJECTION_WRAPPER
from groningen.v1.trace_pb2 import TRACING_UNSPECIFIED
from groningen.v1.trial_pb2 import Block, Purpose, Trial

# Of one place in a block: when the baseline fails by itself, and through failures of ours.
MAX_BASELINE_FAILURE_COUNT = 3
MAX_LOST_COUNT = 10
# Of five candidates in a row.
_MAX_UNREADABLE_COUNT = 5 * MAX_BASELINE_FAILURE_COUNT
_DISPENSABLE = (pb.PURPOSE_SEARCH, pb.PURPOSE_FINALS)
_PROBE_SECONDS = 24 * 3600


@dataclass(frozen=True)
class BlockProgress:
    """How far the last block has come."""

    # Its trials that haven't been judged.
    open_trials: Sequence[Trial] = ()
    # The first place in it that has no trial that counts or may yet.
    next_position: int | None = None
    # The last of too many failures in a row that no candidate can be blamed for.
    stuck_on: Trial | None = None


def add_block(
    state: GroupState, change: Change, purpose: Purpose.ValueType, arm_ids: Iterable[str]
) -> None:
    number = len(state.blocks) + 1
    order = list(arm_ids)
    random.Random(f"{state.config.search.seed}:block:{number}").shuffle(order)
    change.records.blocks.append(Block(number=number, purpose=purpose, arm_ids=order))
    change.records.group.progress.stage = purpose


def trials_of_last_block(state: GroupState) -> list[Trial]:
    number = len(state.blocks)
    return [*itertools.takewhile(lambda t: t.block_number == number, reversed(state.trials))][::-1]


def position(state: GroupState) -> BlockProgress:
    if not state.blocks:
        return BlockProgress()
    block, trials = state.blocks[-1], trials_of_last_block(state)
    open_trials = [trial for trial in trials if not trial.HasField("validity")]
    taken = {trial.block_position for trial in open_trials}
    failure_counts: collections.Counter[tuple[int, bool]] = collections.Counter()
    for trial in (each for each in trials if each.HasField("validity")):
        if not is_rerun(trial):
            taken.add(trial.block_position)
        elif trial.number > state.group.resumed_after_trial_number:
            is_lost = trial.validity.reason == pb.INVALID_REASON_LOST
            if may_be_our_doing(trial):
                continue
            # A host's probe that fails by itself rules out only its host.
            failure_counts[trial.block_position, is_lost] += is_lost or not is_host_probe(trial)
            if failure_counts[trial.block_position, is_lost] < _most_failures(block, is_lost):
                continue
            is_needed = trial.arm_id == BASELINE or block.purpose not in _DISPENSABLE
            is_needed &= block.injection != INJECTION_WRAPPER
            if is_needed or _has_only_unreadable_logs(state):
                return BlockProgress(open_trials, stuck_on=trial)
            # The search can do without one measurement, and a script may do without the wrapper.
            taken.add(trial.block_position)
    return BlockProgress(open_trials, min(set(range(len(block.arm_ids))) - taken, default=None))


def _has_only_unreadable_logs(state: GroupState) -> bool:
    """Tell whether the parser has failed on so many candidates in a row that a search is vain."""
    reasons = [
        trial.validity.reason
        for trial in state.trials
        if trial.arm_id != BASELINE and trial.HasField("validity")
        if trial.number > state.group.resumed_after_trial_number
    ]
    unreadable = [pb.INVALID_REASON_UNTRUSTED_LOG] * _MAX_UNREADABLE_COUNT
    return reasons[-_MAX_UNREADABLE_COUNT:] == unreadable


def _most_failures(block: Block, is_lost: bool) -> int:
    if is_lost:
        return MAX_LOST_COUNT
    return 1 if block.purpose == pb.PURPOSE_PROBE else MAX_BASELINE_FAILURE_COUNT


def next_trial(state: GroupState, place: int, subject_index: int) -> Trial:
    """It gets its number when it is stored, as the groups share one series."""
    block = state.blocks[-1]
    arm_id = BASELINE if place == NO_POSITION else block.arm_ids[place]
    trial = Trial(
        pipeline_id=state.pipeline.id,
        group=state.group.name,
        subject_index=subject_index,
        block_number=block.number,
        block_position=place,
        purpose=block.purpose,
        generation_number=len(state.generations) if block.purpose == pb.PURPOSE_SEARCH else 0,
        arm_id=arm_id,
        cutoffs=None if arm_id == BASELINE else block.cutoffs,
        input=block.input,
        tracing=block.tracing or TRACING_OF_ARMS.get(arm_id, TRACING_UNSPECIFIED),
    )
    if block.purpose == pb.PURPOSE_PROBE:
        own = (each for each in trials_of_last_block(state) if each.arm_id == arm_id)
        trial.injection = INJECTION_WRAPPER if any(map(may_be_our_doing, own)) else block.injection
    seconds = min(_deadline_seconds(state, trial), MAX_TRIAL_SECONDS)
    trial.deadline.FromMilliseconds(round(1000 * seconds))
    if place == NO_POSITION:
        trial.purpose, trial.generation_number = pb.PURPOSE_PROBE, 0
        trial.ClearField("tracing")
        trial.injection = state.brief_profile.injection
    return trial


def _deadline_seconds(state: GroupState, trial: Trial) -> float:
    """A heap that is slightly too small doesn't crash: it collects without end."""
    command, budget, server = state.config.command, state.config.budget, state.config.server
    if is_server(state.config):
        return server.ready_timeout.seconds + server.max_warmup.seconds + server.window.seconds
    if trial.purpose == pb.PURPOSE_PROBE:
        seconds = seconds_of(command.deadline) or _PROBE_SECONDS
        # A longer run would leave no time for a confirmation. A first run can be slow, though.
        affordable = seconds_of(budget.max_time) / MIN_BLOCK_COUNT
        return min(seconds, affordable or seconds)
    if command.HasField("deadline"):
        return seconds_of(command.deadline)
    if trial.purpose == pb.PURPOSE_TRACE:
        # No earlier run says what another input takes, or what tracing costs.
        return _PROBE_SECONDS
    if trial.purpose == pb.PURPOSE_COMPARISON:
        # A slow arm is a finding, and no failure.
        return 10 * Budget(state).usual_seconds(trial.arm_id) + 10
    usual = Budget(state).baseline_seconds
    return 10 * usual + 10 if trial.arm_id == BASELINE else 3 * usual + 2
