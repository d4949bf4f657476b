"""What raises a watch's alarm, and what ends it."""

import pytest

from groningen.config.launches import with_launch
from groningen.errors import NotFoundError
from groningen.formatting.watches import watch_lines
from groningen.services.console.control.watches import transitions
from groningen.services.console.web import watch_summary
from tests.support.site import job_config
from tests.support.watch_bench import LARGE, SMALL, Bench, compared, failed, seen, tuned


def release(bench, name, outcome):
    bench.announce(name, args=["java", name]).end("release", compared(outcome=outcome))
    return bench.end("default", compared())


def alarmed(**fields):
    return release(Bench(**fields).end("tune", tuned(SMALL)), "v2", "REGRESSED")


def names(bench):
    return [each.release.name for each in bench.watch.alarms]


def test_an_alarm_outlasts_later_firings_until_it_is_acknowledged():
    bench = alarmed(schedule="0 0 * * *").wait(days=1).end("default", compared())
    release(release(bench, "v3", "UNCHANGED"), "v4", "REGRESSED")
    assert (bench.running, names(bench)) == ("", ["v2", "v4"])
    assert watch_summary.state(bench.watch) == ("Watching, 2 alarms", "bad")
    assert "ALARM 1: Release v2 regressed" in "\n".join(watch_lines(bench.watch))
    assert names(bench.apply(transitions.acknowledge([1])).apply(transitions.acknowledge([1]))) == [
        "v4"
    ]
    with pytest.raises(NotFoundError, match="no alarm 3"):
        bench.apply(transitions.acknowledge([3]))
    assert not names(bench.apply(transitions.acknowledge([])))


def test_whoever_fetches_flags_is_told_of_their_releases_alarm():
    bench = alarmed()
    assert bench.recommendation.flags == SMALL
    assert "Alarm 1 stands for release v2" in bench.recommendation.warning
    assert not bench.apply(transitions.acknowledge([])).recommendation.warning


def test_a_roll_back_mends_what_followed_its_release():
    bench = release(alarmed(), "v3", "REGRESSED")
    assert names(release(bench, "v2", "UNCHANGED")) == ["v2"]
    assert not names(bench.announce("initial"))


@pytest.mark.parametrize(
    ("report", "left"),
    [
        (compared(outcome="UNCHANGED"), []),
        (compared(outcome="INCONCLUSIVE"), ["v2"]),
        (compared(outcome="REGRESSED"), ["v2"]),
        (failed("before"), ["v2"]),
    ],
)
def test_a_better_release_mends_it_only_if_it_matches_the_one_before_the_alarm(report, left):
    bench = release(alarmed(), "v3", "IMPROVED")
    assert bench.configs[-1].comparison.before.label == "initial"
    assert bench.recommendation.flags == SMALL
    assert names(bench.end("mended", report)) == left and not bench.running


@pytest.mark.parametrize("report", [compared(outcome="REGRESSED"), failed("after")])
def test_a_release_that_breaks_the_flags_meets_the_one_before_without_them(report):
    bench = Bench().end("tune", tuned(SMALL)).announce("v2", args=["java", "Two"])
    arms = bench.end("release", failed("after")).configs[-1].comparison
    assert not (
        names(bench) or arms.before.flags or arms.after.flags or arms.after.drop_owner_flags
    )
    assert names(bench.end("own", report)) == ["v2"]
    assert "withdrawn" in bench.recommendation.warning
    assert bench.end("tune", tuned(LARGE)).recommendation.flags == LARGE and names(bench) == ["v2"]


def job(name="Job", **fields):
    return job_config(command={"args": ["java", name], "working_directory": "/"} | fields)


@pytest.mark.parametrize("fields", [{}, {"artifacts": ["/app.conf"]}])
@pytest.mark.parametrize(
    ("launch", "updated"),
    [({"args": ["java", "Two"]}, job("Two")), ({"java_home": "/jdk"}, job(java_home="/jdk"))],
)
@pytest.mark.parametrize("is_during", [False, True])
def test_an_update_to_what_regressed_keeps_the_alarm_and_the_release_before_it(
    fields, launch, updated, is_during
):
    bench = Bench(seen("a" * bool(fields)), **fields).end("tune", tuned(SMALL))
    bench.announce("v2", **launch)
    if is_during:
        bench.update(pipeline=updated, **fields)
    bench.end("release", compared(outcome="REGRESSED")).end("default", compared())
    bench.update(pipeline=updated, **fields).end("default", compared())
    assert (bench.running, names(bench)) == ("", ["v2"])
    config = release(bench, "v3", "IMPROVED").configs[-1]
    before, after = (
        with_launch(config, arm).command
        for arm in (config.comparison.before, config.comparison.after)
    )
    assert (before.args, before.java_home) == (["java", "Job"], "")
    assert (after.args, after.java_home) == (["java", "v3"], launch.get("java_home", ""))
    assert not names(bench.end("mended", compared(outcome="UNCHANGED")))


def test_after_an_update_a_roll_back_mends_only_if_it_runs_what_ran_before():
    bench = alarmed().update(pipeline=job("v2")).end("default", compared())
    bench.announce("initial").end("default", compared())
    assert names(bench.end("mended", compared(outcome="REGRESSED"))) == ["v2"]
    assert not names(bench.announce("initial", args=["java", "Job"]))


@pytest.mark.parametrize(
    ("flags", "endings", "is_alarm"),
    [
        (SMALL, [failed("before", ["java"])], True),
        (SMALL, [failed("after"), failed("", ["java"])], True),
        ([], [failed("before")], True),
        (SMALL, [failed("before", ["java", *SMALL])], False),
        (SMALL, [failed("after"), failed()], False),
        (SMALL, [failed("before")], False),
        ([], [failed()], False),
    ],
)
def test_a_release_in_place_that_fails_on_its_own_flags_raises_an_alarm(flags, endings, is_alarm):
    def ready():
        bench = Bench(seen("a"), artifacts=["/app.jar"], schedule="0 0 * * *")
        return bench.end("tune", tuned(flags, "IMPROVED" if flags else "KEEP_CURRENT"))

    overwritten, named, old = ready().see(seen("b")), ready().announce("b"), ready().wait(days=1)
    for bench in (overwritten, named, old):
        for report in endings:
            bench.end(bench.running, report)
    assert names(overwritten) == names(named) == ["b"] * is_alarm
    assert not (names(old) or names(overwritten.see(seen("a"))))
