"""Status badges for a watch, its runs and their steps."""

from groningen.formatting.watches import WATCHING, format_result, format_state
from groningen.services.console.web.summary import OUTCOMES, Badge, Tone
from groningen.v1 import watch_pb2 as pb
from groningen.v1.watch_pb2 import Firing, FiringStep, Watch

_TONES: dict[int, Tone] = {
    pb.FIRING_RESULT_UNSPECIFIED: "busy",
    pb.FIRING_RESULT_FAILED: "bad",
    pb.FIRING_RESULT_STOPPED: "plain",
}


def state(watch: Watch) -> Badge:
    text, result = format_state(watch), watch.last_firing.result
    tone: Tone = "warn"
    if watch.alarms or result == pb.FIRING_RESULT_FAILED:
        tone = "bad"
    elif text == WATCHING:
        tone = "good"
    elif watch.paused or watch.waiting_for or watch.inspection_failure:
        tone = "warn"
    elif not result or watch.recommendation.awaits_check:
        tone = "busy"
    elif result != pb.FIRING_RESULT_STOPPED and not watch.recommendation.warning:
        tone = "plain"
    return Badge(text.capitalize(), tone)


def firing_result(firing: Firing) -> Badge:
    return Badge(format_result(firing).capitalize(), _TONES.get(firing.result, "good"))


def step_result(step: FiringStep) -> Badge:
    if step.outcome and step.question == pb.QUESTION_DRIFT:
        # A drift check compares identical arms, so its outcome is only noise.
        return Badge("Measured", "plain")
    if step.outcome:
        return OUTCOMES[step.outcome]
    return Badge("No verdict", "warn") if step.ended else Badge("Running", "busy")
