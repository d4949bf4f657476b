"""Running one block: its order, which of its trials comes next, and that trial's deadline."""

import itertools
import random
from collections.abc import Iterable
from dataclasses import dataclass

from groningen.config.checks import MAX_TRIAL_SECONDS
from groningen.jvm.candidates import BASELINE
from groningen.services.console.conductor.budget import Budget
from groningen.services.console.conductor.state import TuningState, is_rerun
from groningen.stats.power import MIN_BLOCK_COUNT
from groningen.v1 import trial_pb2 as pb
from groningen.v1.trial_pb2 import Block, Purpose, Trial

MAX_ATTEMPT_COUNT = 3
_PROBE_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Position:
    """How far the last block has come."""

    next_arm_id: str | None = None
    # The last of too many failures in a row that no candidate can be blamed for.
    stuck_on: Trial | None = None


def new_block(state: TuningState, purpose: Purpose.ValueType, arm_ids: Iterable[str]) -> Block:
    number = len(state.blocks) + 1
    order = list(arm_ids)
    random.Random(f"{state.config.search.seed}:block:{number}").shuffle(order)
    return Block(number=number, purpose=purpose, arm_ids=order)


def trials_of_last_block(state: TuningState) -> list[Trial]:
    number = len(state.blocks)
    return [*itertools.takewhile(lambda t: t.block_number == number, reversed(state.trials))][::-1]


def position(state: TuningState) -> Position:
    """Every trial so far must have been judged."""
    if not state.blocks:
        return Position()
    block = state.blocks[-1]
    done, attempts = 0, 0
    for trial in trials_of_last_block(state):
        if not is_rerun(trial):
            done, attempts = done + 1, 0
        elif trial.arm_id != BASELINE and block.purpose != pb.PURPOSE_CONFIRMATION:
            # The search can do without one measurement.
            attempts += 1
            if attempts == MAX_ATTEMPT_COUNT:
                done, attempts = done + 1, 0
        elif trial.number > state.pipeline.resumed_after_trial_number:
            attempts += 1
            is_bad_command = (
                block.purpose == pb.PURPOSE_PROBE
                and trial.validity.reason != pb.INVALID_REASON_LOST
            )
            if is_bad_command or attempts == MAX_ATTEMPT_COUNT:
                return Position(stuck_on=trial)
    return Position(block.arm_ids[done] if done < len(block.arm_ids) else None)


def next_trial(state: TuningState, arm_id: str) -> Trial:
    block = state.blocks[-1]
    trial = Trial(
        pipeline_id=state.pipeline.id,
        number=len(state.trials) + 1,
        block_number=block.number,
        purpose=block.purpose,
        arm_id=arm_id,
        cutoffs=None if arm_id == BASELINE else block.cutoffs,
    )
    seconds = min(_deadline_seconds(state, trial), MAX_TRIAL_SECONDS)
    trial.deadline.FromMilliseconds(round(1000 * seconds))
    return trial


def _deadline_seconds(state: TuningState, trial: Trial) -> float:
    """A heap that is slightly too small doesn't crash: it collects without end."""
    command, budget = state.config.command, state.config.budget
    if trial.purpose == pb.PURPOSE_PROBE:
        seconds = command.deadline.ToMilliseconds() / 1000 or _PROBE_SECONDS
        # A longer run would leave no time for a confirmation. A first run can be slow, though.
        affordable = budget.max_time.ToMilliseconds() / 1000 / MIN_BLOCK_COUNT
        return min(seconds, affordable or seconds)
    if command.HasField("deadline"):
        return command.deadline.ToMilliseconds() / 1000
    usual = Budget(state).baseline_seconds
    return 10 * usual + 10 if trial.arm_id == BASELINE else 3 * usual + 2
