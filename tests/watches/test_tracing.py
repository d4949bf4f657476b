"""A watch that fits a model of traces to each release, and checks commits against it."""

import re

import pytest

from groningen.errors import ConfigError, InputError
from groningen.services.console.control.watches import transitions
from groningen.services.console.watcher.reports import Report
from groningen.v1 import watch_pb2 as pb
from groningen.v1.pipeline_pb2 import PIPELINE_STATE_FINISHED
from groningen.v1.verdict_pb2 import Verdict
from groningen.v1.watch_pb2 import Release
from tests.support.watch_bench import SMALL, Bench, compared, failed, tuned

TRACE = {"inputs": ["small day", "large day"]}


def traced(outcome="TRACED", **check):
    verdict = Verdict(outcome=f"OUTCOME_{outcome}", trace={"check": check})
    verdict.suspects.add(method="shop.Tax::add")
    return Report(PIPELINE_STATE_FINISHED, verdict, trial_count=12)


def commit(name):
    return transitions.announce_commit(Release(name=name, args=["java", name]))


def modelled(**fields):
    return Bench(trace=TRACE, **fields).end("tune", tuned(SMALL)).end("model", traced())


def test_a_noisy_check_may_add_only_the_runs_that_the_watchs_budget_has_to_spare():
    def check_budget(count):
        return modelled(budget={"max_trial_count": count}).apply(commit("a")).configs[-1].budget

    with pytest.raises(ConfigError, match="98 to trace") as refusal:
        Bench(trace=TRACE, budget={"max_trial_count": 1})
    needed = int(re.search(r"may take (\d+)", str(refusal.value))[1])
    budgets = [check_budget(needed + spare).max_trial_count for spare in (0, 20, 500)]
    assert budgets == [14, 24, 64]


def test_each_commit_is_checked_and_none_becomes_the_release():
    bench = modelled()
    tuning, fitting = bench.configs
    assert tuning.command.args == ["java", "Job", "small", "day"] and fitting.trace.fit_model
    recommended = bench.recommendation
    bench.apply(commit("a")).apply(commit("a")).apply(commit("b"))
    assert bench.configs[-1].trace.model_pipeline_id == fitting.id
    bench.end("check", failed())
    assert bench.configs[-1].command.args == ["java", "b"]
    bench.end("check", traced("REGRESSED", retune_may_help=True))
    assert (bench.watch_run.number, bench.watch_run.trigger, bench.running) == (
        3,
        pb.TRIGGER_COMMIT,
        "",
    )
    assert "Suspects: shop.Tax::add" in bench.watch_run.reason
    assert bench.recommendation == recommended and bench.record.watch.release.name == "initial"


def test_a_release_is_checked_then_retuned_if_the_collector_is_to_blame_then_modelled():
    bench = modelled(schedule="0 3 * * *").wait(days=1).end("default", compared())
    assert bench.running == ""
    bench.announce("v2").end(
        "check", traced("REGRESSED", retune_may_help=True, collector_share=0.8)
    )
    bench.end("default", compared()).end("tune", tuned(SMALL)).end("model", traced())
    assert "The collector takes 80%" in bench.watch_run.reason
    assert bench.record.model_pipeline_id == bench.configs[-1].id


def test_a_commit_meets_no_older_releases_model():
    bench = modelled().announce("v2").end("check", traced("UNCHANGED"))
    bench.end("default", compared()).end("model", failed())
    assert bench.watch_run.result == pb.FIRING_RESULT_CHECKED
    assert "no model" in bench.apply(commit("a")).watch_run.reason


def test_what_cannot_be_checked_is_refused():
    with pytest.raises(InputError, match="no trace section"):
        Bench().apply(commit("a"))
    with pytest.raises(InputError, match="other than the release's"):
        modelled().apply(transitions.announce_commit(Release(name="a")))
    with pytest.raises(ConfigError, match="wildcards"):
        Bench(trace={"filter": "shop.*"})
