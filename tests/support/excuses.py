"""Decides whether an injected fault explains a lost trial, by the fault's kind and time."""

import math
from dataclasses import dataclass

from groningen.placement.timing import EXPIRY_SECONDS
from groningen.store.replicas import HEARTBEAT_SECONDS
from groningen.v1 import pipeline_pb2 as pb
from groningen.v1.trial_pb2 import INVALID_REASON_LOST

KILL, FREEZE, FULL_DISK = "kill", "freeze", "full disk"
# The executor drops a short trial that it hasn't sampled for 0.5 s, and may have been busy before.
_SUSPENDING_SECONDS = 0.4
_SILENCING_SECONDS = EXPIRY_SECONDS - HEARTBEAT_SECONDS


@dataclass
class Fault:
    """A fault that was injected. It lasts until its part serves again; times are Unix seconds."""

    part: str
    kind: str
    start: float
    end: float = math.inf

    def stopped_the_executor(self, least_freeze_seconds):
        is_long = self.end - self.start >= least_freeze_seconds
        return self.part == "executor" and (self.kind == KILL or is_long)

    def froze_the_executor(self):
        return self.kind == FREEZE and self.stopped_the_executor(_SUSPENDING_SECONDS)

    def took_the_executor_away(self):
        return self.stopped_the_executor(_SILENCING_SECONDS)

    def filled_the_disk(self):
        return self.kind == FULL_DISK


# For the words in a lost trial's detail, the faults that can cause them. No other loss is excused.
_CAUSES = {
    "its executor stopped before it ended": Fault.took_the_executor_away,
    "set aside, as it has moved": Fault.took_the_executor_away,
    "the executor was suspended": Fault.froze_the_executor,
    "the executor was held up": Fault.froze_the_executor,
    "is full": Fault.filled_the_disk,
}


def is_explained(trial, events, faults, spared_executors=()):
    """Tell whether a fault that can cause the trial's loss lasted into the trial's time."""
    validity, (start, end) = trial.validity, _time_of(trial, events)
    if trial.execution.executor in spared_executors:
        faults = [each for each in faults if each.part != "executor"]
    return validity.reason == INVALID_REASON_LOST and any(
        words in validity.detail and can_cause(fault) and fault.start <= end and start <= fault.end
        for words, can_cause in _CAUSES.items()
        for fault in faults
    )


def _time_of(trial, events):
    """Return when the trial began and ended, or when its block was begun again."""
    own = [each for each in events if each.trial_number == trial.number]
    first, last = own[0], next(e for e in own if e.kind == pb.EVENT_KIND_TRIAL_ENDED)
    if not trial.execution.executor:
        # It never began, as it was waiting behind the trial before it.
        first = next((e for e in events if e.trial_number == trial.number - 1), first)
    if trial.validity.detail.startswith("set aside"):
        last = next(e for e in events[events.index(last) :] if "begins again" in e.message)
    return first.time.ToMilliseconds() / 1000, last.time.ToMilliseconds() / 1000
