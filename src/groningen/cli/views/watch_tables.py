"""Watches and their firings, as rows of a table."""

from groningen.cli.views.pipeline_tables import Row
from groningen.scoring.metrics import LIVE_SET, metric_named
from groningen.v1.watch_pb2 import QUESTION_REGRESSION, Firing, Watch
from groningen.words import watches as words
from groningen.words.verdicts import outcome_in_words


def watch_row(watch: Watch) -> Row:
    recommendation = watch.recommendation
    return {
        "ID": watch.id,
        "STATE": words.state_in_words(watch),
        "RELEASE": watch.release.name,
        "LAST FIRING": words.result_in_words(watch.last_firing) if watch.firing_count else "",
        "NEXT": words.local_time(watch.next_fire_time),
        "FLAGS": "(warning) " * bool(recommendation.warning) + recommendation.environment_value,
    }


def firing_row(firing: Firing) -> Row:
    compared = [e.outcome for e in firing.steps if e.question == QUESTION_REGRESSION and e.outcome]
    live_set = firing.metrics.get(LIVE_SET)
    return {
        "FIRING": firing.number,
        "BEGAN": words.local_time(firing.start_time),
        "TRIGGER": words.trigger_in_words(firing),
        "RELEASE": firing.release.name,
        "COMPARED": " ".join(map(outcome_in_words, compared)),
        "RESULT": words.result_in_words(firing),
        "TRIALS": sum(step.trial_count for step in firing.steps),
        "LIVE SET": metric_named(LIVE_SET).format(live_set) if live_set else "",
        "REASON": f"{firing.reason} {words.skipped_in_words(firing.skipped_releases)}".strip(),
    }
