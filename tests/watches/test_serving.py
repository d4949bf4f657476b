"""For which releases a watch serves its flags, what state it shows, and what it announces."""

import pytest

from groningen.services.console.control.watches import transitions
from groningen.services.console.control.watches.upgrading import upgraded
from groningen.services.console.watcher.reports import Report
from groningen.services.console.web import watch_summary
from groningen.v1 import config_pb2
from groningen.v1 import watch_pb2 as pb
from groningen.v1.pipeline_pb2 import PIPELINE_STATE_STOPPED
from tests.support.site import job_config
from tests.support.watch_bench import (
    LARGE,
    SMALL,
    WORKLOAD,
    Bench,
    compared,
    failed,
    seen,
    tuned,
)

STOPPED = Report(PIPELINE_STATE_STOPPED, trial_count=3)
NO_GAIN = compared(gain=-0.1)
STRICTER = job_config(scoring={"guardrails": [{"metric": "wall_time", "max_worsening": 0.01}]})
HOOKED = job_config(webhooks=[{"url": "https://hooks.invalid/"}])


def confirmed(**fields):
    bench = Bench(seen("a"), artifacts=["/app.jar"], **fields).end("tune", tuned(SMALL))
    assert watch_summary.state(bench.watch) == ("Watching", "good")
    return bench


@pytest.mark.parametrize(
    ("event", "why", "state", "awaits"),
    [
        (lambda b: b.announce("v2"), "v2: its check hasn't ended", "Running", True),
        (lambda b: b.see(seen("b")), "b: its check hasn't ended", "Running", True),
        (lambda b: b.see("there is no file"), "there is no file", "Held up", False),
        (lambda b: b.see("no executor").announce("v2"), "no executor", "Held up", True),
        (lambda b: b.apply(transitions.pause).announce("v2"), "is paused", "Paused", False),
        (lambda b: b.apply(transitions.pause).see(seen("b")), "is paused", "Paused", False),
        (lambda b: b.announce("v2").end("default", STOPPED), "stopped", "Last run stopped", False),
        (lambda b: b.announce("v2").end("default", failed()), "2 failed", "Last run failed", False),
        (lambda b: b.update(artifacts=["/app.jar"], pipeline=STRICTER), "check", "Running", True),
        (lambda b: b.announce("v2").end("default", NO_GAIN), "withdrawn", "Running", True),
        (
            lambda b: b.announce("v2").end("default", NO_GAIN).end("tune", tuned(SMALL)),
            "don't beat the JVM's defaults",
            "Flags withdrawn",
            False,
        ),
    ],
)
def test_without_a_confirmation_the_owner_gets_their_own_flags(event, why, state, awaits):
    bench = event(confirmed())
    shown, badge = bench.recommendation, watch_summary.state(bench.watch)
    assert not (shown.flags or shown.argument_file or shown.environment_value)
    assert not shown.HasField("verdict")
    assert why in shown.warning and shown.awaits_check == awaits
    assert badge[0] == state and badge[1] != "good"


@pytest.mark.parametrize(
    ("report", "state"),
    [(STOPPED, "Last run stopped"), (tuned([], "KEEP_CURRENT"), "On its own flags")],
)
def test_a_watch_with_no_flags_is_not_green(report, state):
    badge = watch_summary.state(Bench().end("tune", report).watch)
    assert badge[0] == state and badge[1] != "good"


def test_each_release_has_its_own_confirmation():
    bench = Bench().end("tune", tuned(SMALL)).announce("v2", args=["java", "Two"])

    def served():
        return [bench.recommendation_for(e).flags for e in ("initial", "v2", "v3")]

    assert bench.end("release", compared()) and served() == [SMALL, [], []]
    assert bench.end("default", compared()) and served() == [SMALL, SMALL, []]
    bench.announce("v3", args=["java", "Three"]).end("release", compared())
    assert bench.end("default", NO_GAIN).end("tune", tuned(LARGE)) and served() == [[], [], LARGE]
    assert not bench.announce("v2").recommendation.flags
    bench.end("release", compared()).end("default", compared())
    assert bench.announce("v3").running and bench.recommendation.flags == LARGE


def test_a_named_release_gets_no_flags_once_its_files_have_changed():
    bench = confirmed().see(seen("b")).end("default", compared())
    assert bench.recommendation.flags and not bench.recommendation_for("a").flags


def test_an_image_that_nobody_announced_gets_no_flags_until_somebody_does():
    bench = Bench(seen(image="web:1"), pipeline=WORKLOAD).announce("v1")
    bench.end("tune", tuned(SMALL)).end("default", compared()).see(seen(image="web:2"))
    assert (bench.running, bench.recommendation.flags) == ("", [])
    assert watch_summary.state(bench.watch) == ("Release unchecked", "warn")
    bench.announce("v1").end("release", compared()).end("default", compared())
    assert bench.recommendation.flags == SMALL


def test_fixing_one_problem_brings_the_flags_back_only_after_the_last_check():
    bench = Bench(schedule="0 0 * * *").end("tune", tuned(SMALL, own=["-Xmx1g"])).wait(days=1)
    assert bench.recommendation.flags == SMALL
    bench.end("earlier", NO_GAIN).end("default", compared()).end("tune", failed()).wait(days=1)
    assert not bench.end("earlier", compared()).recommendation.flags
    assert bench.end("default", compared()).recommendation.flags == SMALL


def test_a_watch_run_that_began_before_an_update_confirms_nothing():
    bench = Bench().update(pipeline=STRICTER).end("tune", tuned(SMALL))
    assert not bench.recommendation.flags
    assert bench.end("default", compared()).recommendation.flags == SMALL


def test_webhooks_hear_of_each_change_after_its_last_check():
    bench = confirmed(pipeline=HOOKED, retune_schedule="0 0 * * *")
    bench.see("no executor").see(seen("a")).wait(days=1)
    bench.end("default", compared()).end("tune", tuned(LARGE))
    assert len(bench.announcements) == 1
    bench.end("runoff", compared()).announce("v2").end("earlier", failed("after"))
    told = [each.recommendation for each in bench.announcements]
    assert [(each.flags, each.state) for each in told] == [
        (SMALL, pb.RECOMMENDATION_STATE_CONFIRMED),
        (LARGE, pb.RECOMMENDATION_STATE_CONFIRMED),
        ([], pb.RECOMMENDATION_STATE_UNCHECKED),
        ([], pb.RECOMMENDATION_STATE_WITHDRAWN),
    ]
    for config in bench.configs:
        topics = config.webhooks[0].topics
        assert topics and config_pb2.WEBHOOK_TOPIC_VERDICT not in topics


@pytest.mark.parametrize(
    ("event", "flags", "alarm_count"),
    [
        (lambda b: b, SMALL, 0),
        (lambda b: b.announce("v2"), [], 0),
        (lambda b: b.wait(days=1).end("default", NO_GAIN).end("tune", tuned(SMALL)), [], 0),
        (lambda b: b.update(artifacts=["/app.jar"], pipeline=STRICTER), [], 0),
        (
            lambda b: (
                b.announce("v2", java_home="/jdk")
                .end("release", compared(outcome="REGRESSED"))
                .end("default", compared())
            ),
            SMALL,
            1,
        ),
    ],
)
def test_a_record_from_before_confirmations_serves_as_safely(event, flags, alarm_count):
    bench = event(confirmed(schedule="0 0 * * *"))
    for field in ("confirmed_releases", "alarm_count", "is_upgraded"):
        bench.record.ClearField(field)
    bench.record.watch.ClearField("alarms")
    upgraded(bench.record)
    assert (bench.settle().recommendation.flags, len(bench.watch.alarms)) == (flags, alarm_count)


@pytest.mark.parametrize("is_first_checked", [True, False])
def test_a_name_stands_for_what_announcing_it_would_run(is_first_checked):
    bench = Bench().end("tune", tuned(SMALL)).announce("v2", args=["java", "Two"])
    if is_first_checked:
        bench.end("release", compared()).end("default", compared())
    bench.announce("v2", java_home="/jdk")
    if is_first_checked:
        bench.end("release", failed("after", ["java"]))
    bench.announce("v3", args=["java", "Three"])
    while bench.running:
        shown = bench.recommendation_for("v2")
        assert not (shown.flags or shown.awaits_check)
        bench.end(bench.running, compared())
    assert bench.recommendation.flags and not bench.recommendation_for("v2").flags


@pytest.mark.parametrize("report", [failed(), failed("before", ["java"]), STOPPED])
def test_a_later_check_that_says_nothing_of_the_flags_leaves_them_confirmed(report):
    bench = confirmed(schedule="0 0 * * *").wait(days=1)
    assert not bench.recommendation.awaits_check
    assert bench.end("default", report).recommendation.flags == SMALL
    assert watch_summary.state(bench.watch)[0] in ("Last run failed", "Last run stopped")


@pytest.mark.parametrize(
    ("schedule", "check"),
    [("retune_schedule", compared()), ("schedule", compared(allocated_mb=2000))],
)
def test_a_retune_of_confirmed_flags_is_awaited_to_its_end(schedule, check):
    bench = confirmed(**{schedule: "0 0 * * *"}).wait(days=1)
    assert bench.recommendation.awaits_check == (schedule == "retune_schedule")
    for ending, report in (("default", check), ("tune", tuned(LARGE))):
        shown = bench.end(ending, report).recommendation
        assert shown.awaits_check and shown.flags == SMALL
    assert not bench.end("runoff", compared()).recommendation.awaits_check


def test_a_retune_that_waits_its_turn_is_awaited_unless_the_watch_is_paused():
    bench = confirmed(schedule="0 0 * * *", retune_schedule="0 13 3 * *").wait(days=1)
    assert bench.wait(hours=1).recommendation.awaits_check
    assert not bench.apply(transitions.pause).recommendation.awaits_check


def test_a_problem_that_was_stored_as_text_still_withdraws_the_flags():
    bench = confirmed()
    bench.record.problem_texts["3-floor"] = "The heap is too small."
    upgraded(bench.record)
    shown = bench.recommendation
    assert (shown.flags, shown.warning) == ([], "The heap is too small. So they are withdrawn.")
