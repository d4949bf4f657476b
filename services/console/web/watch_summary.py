from groningen.formatting.watches import format_result, format_state
from groningen.services.console.web.summary import OUTCOMES, Badge, Tone
from groningen.v1 import watch_pb2 as pb
from groningen.v1.watch_pb2 import Firing, FiringStep, Watch

_TONES: dict[int, Tone] = {
    pb.FIRING_RESULT_UNSPECIFIED: "busy",
    pb.FIRING_RESULT_FAILED: "bad",
    pb.FIRING_RESULT_STOPPED: "plain",
}


def state(watch: Watch) -> Badge:
    result, recommendation = watch.last_firing.result, watch.recommendation
    tone: Tone = "warn" if recommendation.warning else "plain"
    if watch.alarms or result == pb.FIRING_RESULT_FAILED:
        tone = "bad"
    elif watch.paused or watch.waiting_for or watch.inspection_failure:
        tone = "warn"
    elif not result or recommendation.awaits_check:
        tone = "busy"
    elif result == pb.FIRING_RESULT_STOPPED:
        tone = "warn"
    elif recommendation.state == pb.RECOMMENDATION_STATE_CONFIRMED:
        tone = "good"
    return Badge(format_state(watch).capitalize(), tone)


def run_result(run: Firing) -> Badge:
    return Badge(format_result(run).capitalize(), _TONES.get(run.result, "good"))


def step_result(step: FiringStep) -> Badge:
    if step.outcome and step.question == pb.QUESTION_DRIFT:
        # A drift check compares identical arms, so its outcome is only noise.
        return Badge("Measured", "plain")
    if step.outcome:
        return OUTCOMES[step.outcome]
    return Badge("No verdict", "warn") if step.ended else Badge("Running", "busy")
