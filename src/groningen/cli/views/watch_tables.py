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
        "LAST RUN": formatting.format_result(watch.last_firing) if watch.firing_count else "",
        "NEXT": formatting.local_time(watch.next_fire_time),
        "FLAGS": "(warning) " * bool(recommendation.warning) + recommendation.environment_value,
    }


def watch_run_row(run: Firing) -> Row:
    compared = [e.outcome for e in run.steps if e.question == QUESTION_REGRESSION and e.outcome]
    live_set = run.metrics.get(LIVE_SET)
    return {
        "RUN": run.number,
        "BEGAN": formatting.local_time(run.start_time),
        "TRIGGER": formatting.format_trigger(run),
        "RELEASE": run.release.name,
        "COMPARED": " ".join(map(format_outcome, compared)),
        "RESULT": formatting.format_result(run),
        "TRIALS": sum(step.trial_count for step in run.steps),
        "LIVE SET": metric_named(LIVE_SET).format(live_set) if live_set else "",
        "REASON": f"{run.reason} {formatting.format_skipped(run.skipped_releases)}".strip(),
    }
