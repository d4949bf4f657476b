"""Traces both arms of a comparison that may have regressed, to find the methods at fault."""

from collections.abc import Iterator
from copy import deepcopy

from groningen.config.comparisons import ARM_IDS
from groningen.config.traces import SUSPECT_BLOCK_COUNT
from groningen.reasons import make_reason, set_reason
from groningen.services.console.conductor import traced_blocks
from groningen.services.console.conductor.actions import UpdateContext, update
from groningen.services.console.conductor.state import GroupState
from groningen.services.console.conductor.traced_blocks import Planned, Step
from groningen.v1 import trace_pb2 as pb
from groningen.v1.reason_pb2 import Reason
from groningen.v1.validator_pb2 import TRACE_STEP_CONCLUDE, TRACE_STEP_SELECT, TraceStep


def steps_of(state: GroupState) -> Iterator[Step]:
    arms = frozenset(ARM_IDS)
    yield Planned(arms, tracing=pb.TRACING_SURVEY)
    yield Planned(arms, tracing=pb.TRACING_FULL)
    if not state.analysis.HasField("selection"):
        yield TRACE_STEP_SELECT
    yield from [Planned(arms, tracing=pb.TRACING_FILTER)] * SUSPECT_BLOCK_COUNT


@update()
async def analyze(context: UpdateContext, step: TraceStep.ValueType) -> None:
    found = await traced_blocks.analyze(context, step)
    if step == TRACE_STEP_CONCLUDE:
        context.group.held_verdict.suspects.extend(found.suspects)
        _release_verdict(context, None if found.suspects else make_reason("NO_SLOWER_METHOD"))


@update()
async def give_up(context: UpdateContext, why: Reason) -> None:
    """End the comparison with the verdict that it has, noting why no slower methods are named."""
    _release_verdict(context, why)


def _release_verdict(context: UpdateContext, why_no_suspects: Reason | None) -> None:
    verdict = deepcopy(context.group.held_verdict)
    context.group.ClearField("held_verdict")
    # An earlier version stored the conditions before the traced blocks had run.
    verdict.ClearField("tested")
    set_reason(verdict.comparison, "why_no_suspects", why_no_suspects)
    context.finish(verdict)
