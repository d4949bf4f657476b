from groningen.cli.views.pipeline_tables import Row
from groningen.formatting import watches as formatting
from groningen.formatting.verdicts import format_outcome
from groningen.scoring.metrics import LIVE_SET, metric_named
from groningen.v1.watch_pb2 import QUESTION_REGRESSION, Firing, Watch


def watch_row(watch: Watch) -> Row:
    recommendation = watch.recommendation
    return {
        "ID": watch.id,
        "STATE": formatting.format_state(watch),
        "RELEASE": watch.release.name,
        "LAST FIRING": formatting.format_result(watch.last_firing) if watch.firing_count else "",
        "NEXT": formatting.local_time(watch.next_fire_time),
        "FLAGS": "(warning) " * bool(recommendation.warning) + recommendation.environment_value,
    }


def firing_row(firing: Firing) -> Row:
    compared = [e.outcome for e in firing.steps if e.question == QUESTION_REGRESSION and e.outcome]
    live_set = firing.metrics.get(LIVE_SET)
    return {
        "FIRING": firing.number,
        "BEGAN": formatting.local_time(firing.start_time),
        "TRIGGER": formatting.format_trigger(firing),
        "RELEASE": firing.release.name,
        "COMPARED": " ".join(map(format_outcome, compared)),
        "RESULT": formatting.format_result(firing),
        "TRIALS": sum(step.trial_count for step in firing.steps),
        "LIVE SET": metric_named(LIVE_SET).format(live_set) if live_set else "",
        "REASON": f"{firing.reason} {formatting.format_skipped(firing.skipped_releases)}".strip(),
    }
