"""Carries out the procedure's actions by calling the other services. It stores nothing."""

from copy import deepcopy

from groningen.config.groups import COMMAND_DRIVER, driver_of
from groningen.rpc.peers import Peers
from groningen.services.console.conductor import actions, notices
from groningen.services.console.conductor.blocks import add_block, trials_of_last_block
from groningen.services.console.conductor.compare.performer import ComparisonPerformer
from groningen.services.console.conductor.state import Change, GroupState, is_host_probe
from groningen.services.console.conductor.trace.performer import TracePerformer, release_verdict
from groningen.services.console.conductor.tune.performer import TuningPerformer
from groningen.services.console.conductor.tune.search_space import SpacePerformer
from groningen.v1.trial_pb2 import (
    INVALID_REASON_DEADLINE,
    INVALID_REASON_LOST,
    Block,
    Trial,
    Validity,
)


class Performer:
    """For one action on one state."""

    def __init__(self, peers: Peers, state: GroupState) -> None:
        self._peers = peers
        self._state = state
        self._change = state.change()
        self._records = self._change.records
        self._group = self._records.group

    async def perform(self, action: actions.PlanAction) -> Change:
        match action:
            case actions.AddBlock() | actions.RestartBlock() | actions.AddTrial():
                self._plan(action)
            case (
                actions.ProbeJvm()
                | actions.SettleScoring()
                | actions.BuildSpace()
                | actions.TakeSnapshot()
                | actions.TakeCandidate()
            ):
                await SpacePerformer(self._peers, self._state, self._change).perform(action)
            case actions.PrepareArm() | actions.JudgeComparison():
                await ComparisonPerformer(self._peers, self._state, self._change).perform(action)
            case actions.PrepareTrace() | actions.AnalyzeTraces():
                await TracePerformer(self._peers, self._state, self._change).perform(action)
            case actions.Fail() | actions.ClearFailure() | actions.GiveUp():
                self._settle(action)
            case _:
                await TuningPerformer(self._peers, self._state, self._change).perform(action)
        return self._change

    def _plan(self, action: actions.AddBlock | actions.RestartBlock | actions.AddTrial) -> None:
        match action:
            case actions.AddBlock(purpose, arm_ids, input_text, tracing, injection):
                add_block(self._state, self._change, purpose, arm_ids)
                block = self._records.blocks[-1]
                block.input, block.tracing, block.injection = input_text, tracing, injection
            case actions.RestartBlock():
                self._restart_block(action)
            case actions.AddTrial(trial):
                self._records.trials.append(trial)
                self._group.needs_restoring = driver_of(self._state.config) != COMMAND_DRIVER
                self._group.ClearField("pause_reason")
                self._group.ClearField("unrestored_subjects")

    def _settle(self, action: actions.Fail | actions.ClearFailure | actions.GiveUp) -> None:
        group, trials = self._group, self._state.trials
        group.seen_resume_count = self._state.pipeline.resume_count
        match action:
            case actions.Fail(failure) if group.HasField("held_verdict"):
                release_verdict(self._state, self._change, failure.message)
            case actions.Fail(failure):
                self._change.fail(failure, self._state.pipeline)
            case actions.ClearFailure():
                group.ClearField("failure")
                group.resumed_after_trial_number = trials[-1].number if trials else 0
            case actions.GiveUp():
                group.stopped = True
                self._change.end("It was stopped with no verdict.")

    def _restart_block(self, action: actions.RestartBlock) -> None:
        self._records.blocks.append(block := Block())
        block.CopyFrom(self._state.blocks[-1])
        block.restarted_after_trial_number = self._state.trials[-1].number
        block.disturbed_count += action.is_disturbed
        void = Validity(reason=INVALID_REASON_LOST, detail=f"set aside, as {action.reason}")
        for trial in filter(_falls_with_its_block, trials_of_last_block(self._state)):
            self._records.set_aside.append(overruled := deepcopy(trial))
            overruled.validity.CopyFrom(void)
        message = f"Block {block.number} begins again, as {action.reason}."
        self._change.events.append(notices.notice(message))


def _falls_with_its_block(trial: Trial) -> bool:
    """A crash is a crash on any host, but a neighbour can make a run miss its deadline."""
    is_late = trial.validity.reason == INVALID_REASON_DEADLINE and trial.execution.disturbance
    return bool(trial.validity.valid or is_late) and not is_host_probe(trial)
