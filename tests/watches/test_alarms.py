"""What raises a watch's alarm, and what ends it."""

import pytest

from groningen.errors import NotFoundError
from groningen.services.console.control.watches import orders
from groningen.services.console.web import watch_glance
from groningen.words.watches import watch_lines
from tests.support.watch_bench import LARGE, SMALL, Bench, compared, failed, tuned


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
    assert watch_glance.state(bench.watch) == ("Watching, 2 alarms", "bad")
    assert "ALARM 1: Release v2 regressed" in "\n".join(watch_lines(bench.watch))
    assert names(bench.order(orders.acknowledge([1])).order(orders.acknowledge([1]))) == ["v4"]
    with pytest.raises(NotFoundError, match="no alarm 3"):
        bench.order(orders.acknowledge([3]))
    assert not names(bench.order(orders.acknowledge([])))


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
