"""Runs a watch's pure step with a manual clock and scripted outcomes of its pipelines."""

from copy import deepcopy
from datetime import UTC, datetime, timedelta

from groningen.config.checks.pipeline import check_config
from groningen.config.defaults import with_defaults
from groningen.config.watches import check_watch, with_watch_defaults
from groningen.formatting.reasons import fill_texts
from groningen.rpc.access import Caller
from groningen.scoring.fitness import gain_status
from groningen.services.console.control.watches import transitions
from groningen.services.console.control.watches.view import deliveries, recommendation_of, watch_of
from groningen.services.console.watcher import procedure
from groningen.services.console.watcher.procedure import Observation, Save, Sleep, Start, Stop
from groningen.services.console.watcher.reports import Report
from groningen.sizes import MIB
from groningen.v1 import pipeline_pb2 as states
from groningen.v1 import verdict_pb2
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.pipeline_pb2 import Failure
from groningen.v1.verdict_pb2 import Verdict
from groningen.v1.watch_pb2 import Release, WatchConfig
from groningen.v1.watch_record_pb2 import ReleaseInspection
from tests.support.site import job_config

SMALL = ["-XX:+UseSerialGC", "-Xmx64m"]
LARGE = ["-XX:+UseParallelGC", "-Xmx160m"]
WORKLOAD = PipelineConfig(
    kubernetes={"workload": "shop/deployment/web", "join_traffic": True},
    budget={"max_trial_count": 20},
)


def watch_config(**fields):
    return WatchConfig(**{"id": "shop", "pipeline": job_config()} | fields)


def _metrics(live_mb, allocated_mb=1000):
    return {"live_set": live_mb * MIB, "allocation": allocated_mb * MIB}


def seen(digest="", stamp="", image=""):
    found = {"artifact_digest": digest, "artifact_stamp": stamp or digest, "image": image}
    return ReleaseInspection(executor="e", found=found)


def tuned(flags, outcome="IMPROVED", own=(), live_mb=40):
    verdict = Verdict(outcome=f"OUTCOME_{outcome}", flags=flags, estimates={})
    verdict.tested.MergeFrom(
        verdict_pb2.Tested(java_version="17", baseline_flags=own, live_set_bytes=live_mb * MIB)
    )
    return Report(
        states.PIPELINE_STATE_FINISHED,
        verdict,
        trial_count=20,
        metrics=_metrics(live_mb),
        baseline_flags=list(own),
        kept_flags=list(own),
    )


def compared(gain=0.3, doubt=0.05, live_mb=40, allocated_mb=1000, outcome="INCONCLUSIVE", **fields):
    verdict = Verdict(
        outcome=f"OUTCOME_{outcome}",
        gain={"change": gain, "low": gain - doubt, "high": gain + doubt},
        **fields,
    )
    verdict.comparison.after.java_version = "17"
    verdict.comparison.gain_status = gain_status(verdict)
    metrics = _metrics(live_mb, allocated_mb)
    return Report(states.PIPELINE_STATE_FINISHED, verdict, trial_count=13, metrics=metrics)


def failed(arm_id="", probed=None):
    failure = Failure(message="it ran out of memory", arm_id=arm_id)
    state = states.PIPELINE_STATE_FAILED
    return Report(state, failure=failure, trial_count=2, failed_probe_flags=probed)


class Bench:
    def __init__(self, inspection=None, **fields):
        self.now = datetime(2026, 3, 2, 12, tzinfo=UTC)
        self.record = transitions.new_record(self._checked(fields), Caller("ann"), "", self.now)
        self.inspection = inspection or ReleaseInspection()
        # Of each pipeline that it has started, and the ids of those that it has stopped.
        self.configs, self.stopped = [], []
        # What it has told its webhooks.
        self.announcements = []
        self._report = Report()
        self.settle()

    @property
    def watch_run(self):
        return fill_texts(deepcopy(self.record.watch.last_firing))

    @property
    def running(self):
        """Return the last part of the running pipeline's id, or "" if none is running."""
        steps = [each for each in self.watch_run.steps if not each.ended]
        return steps[0].pipeline_id.rpartition("-")[2] if steps else ""

    @property
    def recommendation(self):
        return self.recommendation_for("")

    @property
    def watch(self):
        return fill_texts(watch_of(self.record, self.now))

    def recommendation_for(self, release_name):
        return fill_texts(recommendation_of(self.record, release_name))

    def settle(self):
        while True:
            match procedure.step(self.record, Observation(self.now, self._report, self.inspection)):
                case Save(record):
                    self._store(record)
                case Start(record, config):
                    check_config(with_defaults(config))
                    self._store(record)
                    self._report = Report(states.PIPELINE_STATE_RUNNING)
                    self.configs.append(config)
                case Stop(pipeline_id):
                    self.stopped.append(pipeline_id)
                    self._report = Report(
                        **vars(self._report) | {"state": states.PIPELINE_STATE_STOPPED}
                    )
                case Sleep(until):
                    self.until = until
                    return self

    def end(self, expected, report):
        assert self.running == expected
        if report.verdict:
            report.verdict.pipeline_id = self.configs[-1].id
        self._report = report
        return self.settle()

    def wait(self, **length):
        self.now += timedelta(**length)
        return self.settle()

    def see(self, inspection):
        self.inspection = inspection
        return self.settle()

    def apply(self, transition):
        transition(record := deepcopy(self.record))
        self._store(record)
        return self.settle()

    def announce(self, name, **fields):
        return self.apply(transitions.announce(Release(name=name, **fields)))

    def update(self, **fields):
        return self.apply(transitions.update(self._checked(fields), self.now))

    def _store(self, record):
        self.announcements += [fill_texts(e).announcement for e in deliveries(self.record, record)]
        self.record = record

    @staticmethod
    def _checked(fields):
        check_watch(config := with_watch_defaults(watch_config(**fields)))
        return config
