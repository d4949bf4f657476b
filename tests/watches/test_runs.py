"""When a watch runs, and on which release."""

from datetime import timedelta

from groningen.formatting.watches import watch_lines
from groningen.services.console.control.watches import transitions
from groningen.services.console.watcher.reports import Report
from groningen.v1 import watch_pb2 as pb
from groningen.v1.pipeline_pb2 import PIPELINE_STATE_PAUSED
from tests.support.site import job_config
from tests.support.watch_bench import SMALL, WORKLOAD, Bench, compared, failed, seen, tuned


def test_an_idle_watch_needs_no_console_until_its_time():
    assert Bench().end("tune", tuned(SMALL)).until is None
    bench = Bench(schedule="0 3 * * *", time_zone="Europe/Amsterdam").end("tune", tuned(SMALL))
    assert bench.until == bench.now + timedelta(hours=14)


def test_all_that_was_missed_makes_one_watch_run():
    bench = Bench(schedule="0 * * * *").end("tune", tuned(SMALL))
    bench.wait(days=3).end("default", compared())
    assert (bench.watch_run.number, bench.watch_run.trigger, bench.running) == (
        2,
        pb.TRIGGER_SCHEDULE,
        "",
    )

    bench.apply(transitions.pause).announce("v2").wait(days=3)
    assert (bench.watch_run.number, bench.until) == (2, None)
    bench.apply(transitions.resume).end("default", compared())
    assert (bench.watch_run.number, bench.watch_run.release.name, bench.running) == (3, "v2", "")


def test_what_comes_during_a_watch_run_makes_one_more():
    bench = Bench(schedule="* * * * *")
    bench.announce("v2", args=["java", "Two"]).wait(minutes=5).announce(
        "v3", args=["java", "Three"]
    )
    assert len(bench.configs) == 1 and not bench.stopped
    assert "skipped: v2." in "\n".join(watch_lines(bench.watch))
    bench.end("tune", tuned(SMALL))
    assert (bench.watch_run.skipped_releases, bench.watch.skipped_releases) == (["v2"], [])
    assert "a later one replaced" in bench.recommendation_for("v2").warning
    arms = bench.configs[-1].comparison
    assert (arms.before.label, arms.before.args) == ("initial", [])
    assert (arms.after.label, arms.after.args) == ("v3", ["java", "Three"])
    assert arms.before.flags == arms.after.flags == SMALL
    bench.end("release", compared()).end("default", compared())
    assert (bench.watch_run.number, bench.running) == (2, "")


def test_waiting_files_that_are_overwritten_are_named_but_not_those_that_get_a_name():
    bench = (
        Bench(seen("a"), artifacts=["/app.jar"]).end("tune", tuned(SMALL)).apply(transitions.pause)
    )
    assert bench.see(seen("b")).see(seen("c")).announce("v3").watch.skipped_releases == ["b"]


def test_a_repeated_announcement_does_nothing_and_an_earlier_name_rolls_back():
    bench = Bench().end("tune", tuned(SMALL))
    for name, fields in (("v2", {"java_home": "/jdk/21"}), ("v3", {"args": ["java", "Three"]})):
        bench.announce(name, **fields).end("release", compared()).end("default", compared())
        assert not bench.announce(name, **fields).announce(name).running
    assert bench.watch_run.release.java_home == "/jdk/21"
    bench.announce("v2")
    assert (bench.watch_run.release.args, bench.watch_run.release.java_home) == ([], "/jdk/21")


def test_a_verdict_on_files_that_changed_under_it_is_not_used():
    bench = Bench(seen("a" * 64), artifacts=["/app.jar"])
    assert bench.watch_run.release.name == "a" * 12
    bench.see("/app.jar is still being written").end("tune", tuned(SMALL))
    assert "still being written" in bench.watch.waiting_for
    bench.see(seen("b" * 64))
    assert not bench.record.HasField("tuning")
    assert (bench.watch_run.number, bench.watch_run.release.name) == (2, "b" * 12)
    # Rewritten with the same content, it may have been missing for a trial.
    bench.see(seen("b" * 64, stamp="again"))
    assert (bench.watch_run.number, bench.stopped) == (3, [bench.configs[1].id])


def test_only_new_content_is_a_release_and_the_overwritten_one_is_not_rerun():
    bench = Bench(seen("a"), artifacts=["/app.jar"]).end("tune", tuned(SMALL))
    bench.see("there is no file /app.jar").see(seen("a", stamp="touched"))
    assert bench.watch_run.number == 1 and not bench.watch.waiting_for
    bench.inspection = seen("b")
    bench.announce("v2", java_home="/jdk/21")
    assert (bench.watch_run.number, bench.watch_run.release.name, bench.running) == (
        2,
        "v2",
        "default",
    )


def test_a_release_in_place_restarts_the_watch_run_which_still_has_to_retune():
    bench = Bench(retune_schedule="0 0 * * *").end("tune", tuned(SMALL)).wait(days=1)
    bench.announce("v2").end("default", compared())
    assert (bench.watch_run.number, bench.running) == (3, "tune")


def test_canaries_keep_their_image_through_a_rollout():
    bench = Bench(seen(image="web:1"), pipeline=WORKLOAD, follow_image=True)
    assert bench.configs[0].kubernetes.image == "web:1"
    bench.see(seen(image="web:2")).end("tune", tuned(SMALL))
    arms = bench.configs[-1].comparison
    assert bench.watch_run.trigger == pb.TRIGGER_IMAGE
    assert (arms.before.image, arms.after.image) == ("web:1", "web:2")
    bench.end("release", compared()).end("default", compared())
    bench.announce("v3", image="web:3").end("release", compared()).end("default", compared())
    assert bench.see(seen(image="web:3")).watch_run.number == 3


def test_a_pipeline_waits_for_room_in_the_budget():
    small = {"max_trial_count": 76, "period": timedelta(days=1)}
    bench = Bench(schedule="0 * * * *", budget=small, comparison={"block_count": 6})
    bench.end("tune", tuned(SMALL))
    for _ in range(4):
        bench.wait(hours=1).end("default", compared())
    assert not bench.wait(hours=1).running
    watch = bench.watch
    assert watch.spent_trial_count == 72
    assert watch.waiting_for == "room for 14 trials in its budget, at 2026-03-03 12:00 UTC"
    assert bench.wait(hours=19).running == "default" and not bench.watch.waiting_for


def test_a_failed_pipeline_is_stopped_and_an_update_tries_again():
    bench = Bench().end("tune", failed())
    assert bench.stopped and bench.watch_run.result == pb.FIRING_RESULT_FAILED
    bench.update(pipeline=job_config(budget={"max_trial_count": 30}))
    assert (bench.watch_run.trigger, bench.running) == (pb.TRIGGER_UPDATE, "tune")


def test_a_paused_pipeline_holds_its_watch_run_up_and_a_deleted_one_ends_it():
    bench = Bench().end("tune", Report(PIPELINE_STATE_PAUSED))
    assert "a resume of pipeline" in bench.watch.waiting_for
    bench.end("tune", Report())
    assert (bench.watch_run.result, bench.watch_run.steps[0].trial_count) == (
        pb.FIRING_RESULT_STOPPED,
        20,
    )


def test_a_release_that_is_only_named_gets_the_image_that_was_just_rolled_out():
    bench = Bench(seen(image="web:1"), pipeline=WORKLOAD, follow_image=True)
    bench.end("tune", tuned(SMALL)).inspection = seen(image="web:2")
    assert bench.announce("v2").configs[-1].comparison.after.image == "web:2"


def test_a_failed_watch_run_can_be_repeated_and_still_has_to_retune():
    bench = Bench(retune_schedule="0 3 1 * *").end("tune", tuned(SMALL))
    bench.wait(days=31).end("default", failed())
    assert bench.watch_run.result == pb.FIRING_RESULT_FAILED
    assert bench.announce(bench.watch_run.release.name).end("default", compared()).running == "tune"


def test_an_update_of_the_command_is_checked():
    bench = Bench().end("tune", tuned(SMALL))
    other = job_config(command={"args": ["java", "Other"], "working_directory": "/"})
    assert bench.update(pipeline=other).running


def test_a_releases_new_flag_calls_for_a_retune_but_a_pasted_one_does_not():
    bench = Bench().end("tune", tuned(SMALL))
    assert (
        not bench.announce("v2").end("default", compared(tested={"baseline_flags": SMALL})).running
    )
    bench.announce("v3").end("default", compared(tested={"baseline_flags": ["-XX:+UseZGC"]}))
    assert "untested beside the release's own -XX:+UseZGC" in bench.recommendation.warning
    assert not bench.end("tune", tuned(SMALL, own=["-XX:+UseZGC"])).recommendation.warning
