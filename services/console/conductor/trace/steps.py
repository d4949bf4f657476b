"""Decides the next action of a trace: probe the program, and then follow the plan."""

from groningen.arms import BASELINE
from groningen.config import traces
from groningen.reasons import make_reason
from groningen.services.console.conductor import failures, probes, traced_blocks, updates
from groningen.services.console.conductor.actions import Action
from groningen.services.console.conductor.kind import Kind
from groningen.services.console.conductor.trace import actions, plan
from groningen.v1.pipeline_pb2 import Failure, SubjectGroup
from groningen.v1.trial_pb2 import INVALID_REASON_LOST, PURPOSE_PROBE, Block, Trial
from groningen.v1.validator_pb2 import TRACE_STEP_CONCLUDE


class Tracing(Kind):
    def between_blocks(self) -> Action:
        state = self.state
        if state.profile:
            return traced_blocks.next_action(self, plan.steps_of(state), actions.analyze)
        first = traces.inputs_of(state.config.trace)[0]
        if (probe := probes.instrumented(state, BASELINE)) is None:
            return updates.add_block(Block(purpose=PURPOSE_PROBE, arm_ids=[BASELINE], input=first))
        return probes.next_step(state, BASELINE, first) or actions.profile_jvm(probe)

    def when_stopping(self) -> Action:
        state, trials = self.state, traced_blocks.recorded_trials(self.state)
        # A model or a check made from some of the runs would be mistaken for one made from all.
        is_collecting = not (state.analysis.is_check or state.config.trace.fit_model)
        if is_collecting and any(each.execution.recording.methods for each in trials):
            return actions.analyze(TRACE_STEP_CONCLUDE)
        return updates.stop_without_verdict()

    def failure_of(self, trial: Trial) -> Failure:
        if trial.validity.reason == INVALID_REASON_LOST:
            return failures.of_lost_trial(trial)
        return failures.of_run(make_reason("THE_RUN", text=trial.input), trial, self.state.config)

    def estimate_progress(self, group: SubjectGroup) -> None:
        traced_blocks.estimate_progress(self.state, plan.steps_of(self.state), group)
