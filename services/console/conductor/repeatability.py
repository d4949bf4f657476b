"""Checks that a job does the same work each time that it runs."""

from groningen.config.groups import is_server
from groningen.reasons import make_reason
from groningen.scoring.same_work import shortfall_after_first, visible_difference
from groningen.services.console.conductor import failures, probes
from groningen.services.console.conductor.state import GroupState
from groningen.v1.pipeline_pb2 import Failure

_MIN_LATER_COUNT = 3


def failure_to_repeat(state: GroupState, arm_id: str) -> Failure | None:
    """Return the failure if an arm's first measured runs do other work than its probes did."""
    first, args = probes.instrumented(state, arm_id), state.arms[arm_id].args
    later = [each.execution for each in state.measured_trials() if each.arm_id == arm_id]
    has_other_flags = args.flags or args.drop_owner_flags
    if is_server(state.config) or has_other_flags or not first or len(later) < _MIN_LATER_COUNT:
        return None
    # The one in between may still have had work to do.
    found = shortfall_after_first(first.execution, later[1:_MIN_LATER_COUNT])
    if found:
        reason = make_reason("LATER_RUNS_DO_LESS", cause=found)
        return failures.failure(reason, make_reason("ADVISE_PREPARE"))
    # Only now is it known which parts of the output are stable.
    plain = probes.plain_run(state, arm_id)
    if plain and (found := visible_difference([first.execution, *later], plain.execution)):
        difference = make_reason("UNWATCHED_RUN_DIFFERS", difference=found)
        return failures.disturbed(difference, plain, first.execution.checked_version)
    return None
