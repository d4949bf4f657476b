"""A watch's work, as a pure step from its record and what the world shows to the next action."""

from copy import deepcopy
from dataclasses import dataclass, field
from datetime import datetime

from groningen.config.launches import launch_in
from groningen.config.watches import group_of
from groningen.services.console.control.watches import alarms, confirmations
from groningen.services.console.control.watches import records as records
from groningen.services.console.control.watches.release_inspection import has_release_to_inspect
from groningen.services.console.control.watches.releases import in_full
from groningen.services.console.control.watches.sightings import note_sighting
from groningen.services.console.watcher import (
    checking,
    complaints,
    questions,
    recommending,
    regressions,
    spending,
    trace_checks,
    triggers,
)
from groningen.services.console.watcher.reports import Report
from groningen.store.pipelines import ACTIVE_STATES
from groningen.v1 import pipeline_pb2
from groningen.v1 import watch_pb2 as pb
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.pipeline_pb2 import Failure
from groningen.v1.watch_pb2 import Firing, FiringResult, FiringStep
from groningen.v1.watch_record_pb2 import FiringWork, ReleaseSighting, WatchRecord

_MAX_REASON_LENGTH = 2000
_AFTER_THE_FLAGS = (pb.QUESTION_MENDED, pb.QUESTION_TRACE_MODEL, None)


@dataclass(frozen=True)
class World:
    now: datetime
    # Of the open step's pipeline. It is read first, so that the sighting covers all its trials.
    report: Report = field(default_factory=Report)
    # Or why there is none.
    sighting: ReleaseSighting | str = field(default_factory=ReleaseSighting)


@dataclass(frozen=True)
class Save:
    record: WatchRecord


@dataclass(frozen=True)
class Start:
    """The record is stored with the pipeline, or neither is."""

    record: WatchRecord
    config: PipelineConfig


@dataclass(frozen=True)
class Stop:
    pipeline_id: str


@dataclass(frozen=True)
class Rest:
    # None for until its owner or its pipeline wakes it.
    until: datetime | None


Action = Save | Start | Stop | Rest


def step(stored: WatchRecord, world: World) -> Action:
    record = deepcopy(stored)
    record.watch.ClearField("waiting_for")
    action = _advance(record, world)
    if isinstance(action, Rest | Stop) and record != stored:
        return Save(record)
    return action


def held_up(stored: WatchRecord, reason: str) -> WatchRecord:
    """After a start that may succeed later."""
    record = deepcopy(stored)
    record.watch.waiting_for = reason
    return record


def refused(start: Start, reason: str, now: datetime) -> WatchRecord:
    """After a start that never will."""
    record = deepcopy(start.record)
    unstarted = record.watch.last_firing.steps[-1]
    unstarted.ClearField("pipeline_id")
    _end_step(record, unstarted, Report(failure=Failure(message=reason), trial_count=0), now)
    return record


def _advance(record: WatchRecord, world: World) -> Action:
    now, sighting = world.now, world.sighting
    if record.complaints:
        # Mending them isn't enough: the firing must also pass its other checks.
        record.ClearField("confirmed_releases")
    note_sighting(record, sighting)
    if record.watch.paused and not record.HasField("work"):
        return Rest(min(_next_look(record, now), default=None))
    triggers.note_time(record, now)
    running = records.open_step(record)
    if running and (action := _while_running(record, running.pipeline_id, world)):
        return action
    if not (record.HasField("work") or record.pending_triggers or record.pending_commits):
        return _rest(record, now)
    if isinstance(sighting, str) and not record.work.spoilt:
        record.watch.waiting_for = f"a look at the release ({sighting})"
        return _rest(record, now, now + record.watch.config.poll_interval.ToTimedelta())
    if running:
        _end_step(record, running, world.report, now)
    elif not record.HasField("work"):
        _begin(record, now)
    elif record.work.spoilt:
        _give_way(record, now)
    else:
        return _ask(record, now)
    return Save(record)


def _while_running(record: WatchRecord, pipeline_id: str, world: World) -> Action | None:
    """None once it has ended for good. One that has failed holds its subjects until stopped."""
    state = world.report.state
    is_unwanted = record.work.spoilt and state in ACTIVE_STATES
    if state != pipeline_pb2.PIPELINE_STATE_STOPPING and (
        is_unwanted or state == pipeline_pb2.PIPELINE_STATE_FAILED
    ):
        return Stop(pipeline_id)
    if state == pipeline_pb2.PIPELINE_STATE_PAUSED:
        record.watch.waiting_for = f"a resume of pipeline {pipeline_id}"
    return _rest(record, world.now) if state in ACTIVE_STATES else None


def _rest(record: WatchRecord, now: datetime, *more: datetime) -> Rest:
    times = [*records.scheduled_times(record).values(), *_next_look(record, now), *more]
    return Rest(min(times, default=None))


def _next_look(record: WatchRecord, now: datetime) -> list[datetime]:
    config = record.watch.config
    return [now + config.poll_interval.ToTimedelta()] if has_release_to_inspect(config) else []


def _begin(record: WatchRecord, now: datetime) -> None:
    watch, is_due = record.watch, pb.TRIGGER_RETUNE_SCHEDULE in record.pending_triggers
    if record.owes_retune and record.pending_triggers:
        is_due, record.owes_retune = True, False
    record.work.CopyFrom(
        FiringWork(config=watch.config, sighting=record.sighting, retune_is_due=is_due)
    )
    watch.firing_count += 1
    firing, (trigger, release) = watch.last_firing, triggers.take_pending(record)
    firing.CopyFrom(Firing(number=watch.firing_count, trigger=trigger, release=release))
    firing.start_time.FromDatetime(now)
    if trigger == pb.TRIGGER_COMMIT:
        return
    # Its canaries keep this image, whatever is rolled out meanwhile.
    firing.release.CopyFrom(confirmations.as_run(record, release))
    firing.skipped_releases.extend(watch.skipped_releases)
    watch.ClearField("skipped_releases")
    # A roll-back mends what followed its release.
    alarms.mend_since(record, in_full(record, firing.release))
    if sound := alarms.sound_release(record):
        record.work.sound_release.CopyFrom(sound)


def _ask(record: WatchRecord, now: datetime) -> Action:
    question, firing = questions.next_question(record), record.watch.last_firing
    if question in _AFTER_THE_FLAGS and not trace_checks.is_of_commit(record):
        confirmations.confirm(record, now)
    if question is None:
        (_conclude_commit if trace_checks.is_of_commit(record) else _conclude)(record, now)
        return Save(record)
    config = questions.pipeline_for(record, question)
    count = config.budget.max_trial_count
    if question == pb.QUESTION_BETTER_FLAGS:
        firing.reason = complaints.reason_to_retune(record)
    if (time := spending.room_time(record, count, now)) > now:
        record.watch.waiting_for = (
            f"room for {count} trials in its budget, at {time:%Y-%m-%d %H:%M} UTC"
        )
        return _rest(record, now, time)
    firing.steps.add(question=question, pipeline_id=config.id)
    record.work.reserved_trial_count = count
    return Start(record, config)


def _end_step(record: WatchRecord, ended: FiringStep, report: Report, now: datetime) -> None:
    verdict, failure = report.verdict, report.failure
    is_counted = report.trial_count is not None
    ended.trial_count = report.trial_count or (
        0 if is_counted else record.work.reserved_trial_count
    )
    ended.ended = True
    spending.spend(record, ended.trial_count, now)
    if record.work.spoilt:
        ended.reason = "The release changed under it."
        return
    if verdict:
        ended.outcome, ended.reason = verdict.outcome, verdict.reason
    elif failure:
        ended.reason = failure.message[:_MAX_REASON_LENGTH]
    else:
        ended.reason = "It was stopped." if report.state else "It was deleted."
        _end(record, pb.FIRING_RESULT_STOPPED, f"Pipeline {ended.pipeline_id} was stopped.", now)
        return
    if ended.question in trace_checks.QUESTIONS:
        trace_checks.note(record, ended, verdict)
    regressions.note(record, ended, report, now)
    if ended.question not in (*trace_checks.QUESTIONS, pb.QUESTION_MENDED):
        _note_for_flags(record, ended, report, now)


def _note_for_flags(record: WatchRecord, ended: FiringStep, report: Report, now: datetime) -> None:
    verdict, failure, firing = report.verdict, report.failure, record.watch.last_firing
    if ended.question == pb.QUESTION_REGRESSION and complaints.has_failed(record):
        # It ran on the owner's flags.
        record.work.has_compared_on_own_flags = True
    elif ended.question == pb.QUESTION_NEW_FLAGS:
        firing.reason += f" {recommending.note_runoff(record, report, now)}"
    elif verdict and ended.question == pb.QUESTION_BETTER_FLAGS:
        firing.reason += f" {recommending.note_tuning(record, report, verdict, now)}".rstrip()
    elif verdict and verdict.comparison.fault and ended.question != pb.QUESTION_REGRESSION:
        checking.note_fault(record, verdict)
    elif verdict:
        checking.note_verdict(record, ended.question, report, verdict)
    elif failure and (
        ended.question == pb.QUESTION_BETTER_FLAGS
        or not checking.note_failure(record, ended.question, report, failure)
    ):
        _fail(record, ended.reason, now)


def _fail(record: WatchRecord, reason: str, now: datetime) -> None:
    record.owes_retune |= record.work.retune_is_due
    _end(record, pb.FIRING_RESULT_FAILED, reason, now)


def _give_way(record: WatchRecord, now: datetime) -> None:
    """To a firing that starts over, and owes all that this one did."""
    if trace_checks.is_of_commit(record):
        record.pending_commits.insert(0, record.watch.last_firing.release)
    else:
        records.add_trigger(record, record.watch.last_firing.trigger)
    if record.work.retune_is_due:
        records.add_trigger(record, pb.TRIGGER_RETUNE_SCHEDULE)
    _end(record, pb.FIRING_RESULT_STOPPED, "The release changed under it.", now)


def _conclude_commit(record: WatchRecord, now: datetime) -> None:
    """It says nothing of the release, or of its flags."""
    check = next(iter(record.watch.last_firing.steps), FiringStep())
    result = pb.FIRING_RESULT_CHECKED if check.outcome else pb.FIRING_RESULT_FAILED
    _end(record, result, check.reason or "The release has no model to check it against.", now)


def _conclude(record: WatchRecord, now: datetime) -> None:
    firing, recommendation = record.watch.last_firing, record.tuning.recommendation
    record.earlier_release.CopyFrom(firing.release)
    if recommendation.release != firing.release:
        # It tells of flags that failed on that release.
        recommendation.ClearField("warning")
    if any(each.question == pb.QUESTION_BETTER_FLAGS for each in firing.steps):
        _end(record, pb.FIRING_RESULT_TUNED, firing.reason, now)
    elif record.complaints:
        doubts = " ".join(text for _, text in sorted(record.complaints.items()))
        _end(record, pb.FIRING_RESULT_CHECKED, f"{doubts} A retune has found no cure.", now)
    else:
        reason = "No check spoke against the flags, and the workload hasn't drifted."
        _end(record, pb.FIRING_RESULT_CHECKED, reason, now)


def _end(record: WatchRecord, result: FiringResult.ValueType, reason: str, now: datetime) -> None:
    firing = record.watch.last_firing
    firing.result, firing.reason = result, reason
    firing.end_time.FromDatetime(now)
    ran, current = (group_of(each.config).config for each in (record.work, record.watch))
    if launch_in(ran) != launch_in(current):
        # After that update it would run something else than it did.
        record.ClearField("earlier_release")
    record.ClearField("work")
