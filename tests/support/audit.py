"""Follows a pipeline through faults, and checks that no trial was lost, repeated or blamed."""

import collections
import functools
import subprocess
import time
from dataclasses import dataclass, field

from groningen.hotspot.flags import HEAP
from groningen.hotspot.tuning.catalogue import CATALOGUE
from groningen.scoring.reasons import BLAMELESS
from groningen.services.console.conductor.state import is_host_probe
from groningen.services.hypothesizer.explanation import explain
from groningen.v1 import pipeline_pb2 as pb
from tests.support.excuses import Fault, is_explained
from tests.support.site import listed

_ONCE_A_TRIAL = (pb.EVENT_KIND_TRIAL_STARTED, pb.EVENT_KIND_TRIAL_ENDED, pb.EVENT_KIND_TRIAL_JUDGED)


@dataclass
class Report:
    faults: list = field(default_factory=list)
    # The names of executors that no fault is dealt to.
    spared_executors: set = field(default_factory=set)
    pipeline_count: int = 0
    trial_count: int = 0
    rerun_count: int = 0
    problems: list = field(default_factory=list)

    def begin_fault(self, part, kind):
        """Record a fault that begins now. Its injector sets its end."""
        self.faults.append(Fault(part, kind, time.time()))
        return self.faults[-1]

    def note(self, subject, checks):
        """Record each problem whose description maps to true in `checks`."""
        self.problems += [f"{subject}: {problem}" for problem, found in checks.items() if found]

    def note_tracebacks(self, folder):
        for log in folder.glob("*.log"):
            self.note(log, {"has a traceback": "Traceback" in log.read_text()})

    def __str__(self):
        kinds = collections.Counter(each.kind for each in self.faults)
        faults = ", ".join(f"{kind}: {count}" for kind, count in kinds.most_common())
        work = (
            f"{self.pipeline_count} pipelines, {self.trial_count} trials, "
            f"{self.rerun_count} of them lost to a fault and run again"
        )
        return "\n".join([faults, work, *(self.problems or ["no problems"])])


@functools.cache
def _other_flags(java):
    command = [java, "-XX:+UnlockExperimentalVMOptions", "-XX:+PrintFlagsFinal", "-version"]
    words = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    return [name for name in CATALOGUE if name in words and name not in (HEAP, "InitialHeapSize")]


def safe_space(java):
    """Return a search space whose candidates all work, so any failure is Groningen's own."""
    kept = [{"name": name, "keep": True} for name in _other_flags(java)]
    heap = {"name": HEAP, "range": {"low": "32m", "high": "64m"}}
    return {
        "collectors": ["COLLECTOR_SERIAL", "COLLECTOR_PARALLEL"],
        "flags": [heap, {"name": "Xms", "pin": "16m"}, *kept],
    }


async def audit(client, pipeline_id, report):
    """Follow the pipeline until it ends, note its problems, and return its trials."""
    seen, acknowledged = [], {}
    async for event in client.events(pipeline_id):
        seen.append(event)
        if event.kind == pb.EVENT_KIND_TRIAL_JUDGED:
            number = event.trial_number
            acknowledged[number] = await client.get_trial(pipeline_id, number)
    pipeline = await client.get_pipeline(pipeline_id)
    group, trials = pipeline.groups[0], await listed(client.trials(pipeline_id))
    counted = [each for each in trials if each.validity.reason not in BLAMELESS]
    set_aside = [each for each in trials if each.validity.detail.startswith("set aside")]
    for each in set_aside:
        acknowledged[each.number].validity.CopyFrom(each.validity)
    counts = collections.Counter((e.kind, e.trial_number) for e in seen if e.kind in _ONCE_A_TRIAL)
    places = collections.Counter(
        (each.block_number, each.block_position)
        for each in counted
        if not (is_host_probe(each) or each.injection)
    )
    checks = {
        f"no verdict: {group.failure}": pipeline.state != pb.PIPELINE_STATE_FINISHED,
        "the event log changed": seen != await listed(client.events(pipeline_id)),
        "an acknowledged trial changed": acknowledged != {each.number: each for each in trials},
        "an event of a trial is doubled": max(counts.values(), default=0) > 1,
        "a place in a block counts twice": max(places.values(), default=0) > 1,
        "the verdict miscounts": group.verdict.tested.trial_count != places.total(),
    }
    for trial in (each for each in trials if each.validity.reason in BLAMELESS):
        problem = f"no fault explains trial {trial.number} ({explain(trial.validity)})"
        checks[problem] = not is_explained(trial, seen, report.faults, report.spared_executors)
    for trial in counted:
        checks[f"trial {trial.number} is blamed: {trial.validity}"] = not trial.validity.valid
        for run, summary in trial.gc_summaries.items():
            events = await listed(client.gc_events(pipeline_id, trial.number, run))
            pause_count = sum(each.kind in ("young", "full") for each in events)
            checks[f"trial {trial.number} lost or doubled pauses"] = (
                pause_count != summary.pause_count
            )
    report.note(pipeline_id, checks)
    report.pipeline_count += 1
    report.trial_count += len(trials)
    report.rerun_count += len(trials) - len(counted)
    return trials
