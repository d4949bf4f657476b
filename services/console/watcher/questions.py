"""Chooses the question that a watch run asks next, and configures the pipeline that answers it."""

from collections.abc import Iterator, Sequence
from copy import deepcopy

from groningen.config.defaults import with_defaults
from groningen.config.drivers import driver_of
from groningen.config.launches import launch_of, with_launch
from groningen.config.traces import inputs_of, with_input
from groningen.config.watches import (
    as_pipeline,
    as_trace,
    group_of,
    trace_trial_count,
    without_search,
)
from groningen.frameworks.presets import preset_for
from groningen.parameters.catalogue import CATALOGUE
from groningen.scoring import metrics as m
from groningen.services.console.control.watches.records import with_full_launch
from groningen.services.console.watcher import regressions, trace_checks
from groningen.services.console.watcher.problems import has_failed, reason_to_retune
from groningen.v1 import config_pb2
from groningen.v1 import watch_pb2 as pb
from groningen.v1.config_pb2 import ArmConfig, ComparisonConfig, Margin, PipelineConfig
from groningen.v1.watch_pb2 import Question, Release
from groningen.v1.watch_record_pb2 import Tuning, WatchRecord

_ID_ENDINGS = {
    pb.QUESTION_REGRESSION: "release",
    pb.QUESTION_PREVIOUS_FLAGS: "earlier",
    pb.QUESTION_DEFAULT_FLAGS: "default",
    pb.QUESTION_DRIFT: "drift",
    pb.QUESTION_BETTER_FLAGS: "tune",
    pb.QUESTION_NEW_FLAGS: "runoff",
    pb.QUESTION_TRACE_CHECK: "check",
    pb.QUESTION_TRACE_MODEL: "model",
    pb.QUESTION_MENDED: "mended",
}
_FAILURE_TOPICS = (config_pb2.WEBHOOK_TOPIC_FAILURE, config_pb2.WEBHOOK_TOPIC_UNRESTORED)
# The webhook topics that each question's pipeline may use. New flags are announced only as a
# recommendation, after their last check. A drift check or a lost runoff is never a regression.
_TOPICS = {
    pb.QUESTION_PREVIOUS_FLAGS: (config_pb2.WEBHOOK_TOPIC_REGRESSION, *_FAILURE_TOPICS),
    pb.QUESTION_DEFAULT_FLAGS: (config_pb2.WEBHOOK_TOPIC_REGRESSION, *_FAILURE_TOPICS),
    pb.QUESTION_DRIFT: _FAILURE_TOPICS,
    pb.QUESTION_BETTER_FLAGS: _FAILURE_TOPICS,
    pb.QUESTION_NEW_FLAGS: _FAILURE_TOPICS,
    pb.QUESTION_MENDED: _FAILURE_TOPICS,
}
_MIN_MARGIN = 0.001
_MAX_MARGIN = 10.0


def next_question(record: WatchRecord) -> Question.ValueType | None:
    """Return what the watch run's next pipeline should find out, or None if the run is done."""
    asked = {step.question for step in record.watch.last_firing.steps}
    if not asked and trace_checks.needs_check(record):
        return pb.QUESTION_TRACE_CHECK
    if trace_checks.is_commit_check(record):
        return None
    if question := _next_flags_question(record, asked):
        return question
    if pb.QUESTION_MENDED not in asked and regressions.may_have_recovered(record):
        return pb.QUESTION_MENDED
    needs_model = pb.QUESTION_TRACE_MODEL not in asked and trace_checks.needs_model(record)
    return pb.QUESTION_TRACE_MODEL if needs_model else None


def _next_flags_question(
    record: WatchRecord, asked: set[Question.ValueType]
) -> Question.ValueType | None:
    if pb.QUESTION_BETTER_FLAGS in asked:
        return pb.QUESTION_NEW_FLAGS if record.work.HasField("challenger") else None
    if has_failed(record) and regressions.needs_own_flags(record):
        return pb.QUESTION_REGRESSION
    has_flags_to_check = record.HasField("tuning") and not has_failed(record)
    if has_flags_to_check and (checks := [each for each in _checks(record) if each not in asked]):
        return checks[0]
    return pb.QUESTION_BETTER_FLAGS if reason_to_retune(record) else None


def pipeline_for(record: WatchRecord, question: Question.ValueType) -> PipelineConfig:
    """Return the configuration of a question's pipeline, with all defaults except the seed."""
    watch_run, group = record.watch.last_firing, group_of(record.work.config)
    snapshot = with_launch(group.config, watch_run.release)
    trace = record.work.config.trace
    if question in trace_checks.QUESTIONS:
        is_check = question == pb.QUESTION_TRACE_CHECK
        snapshot = as_trace(snapshot, trace, record.model_pipeline_id * is_check)
    elif question == pb.QUESTION_BETTER_FLAGS:
        _keep_all_but_flags(snapshot)
        is_guided = snapshot.search.algorithm == config_pb2.ALGORITHM_GUIDED
        if record.warm_start_pipeline_id and is_guided:
            snapshot.search.warm_start_pipeline_id = record.warm_start_pipeline_id
    elif question == pb.QUESTION_REGRESSION:
        arms = _releases_comparison(record, record.earlier_release, watch_run.release)
        snapshot = _comparing(group.config, arms)
    elif question == pb.QUESTION_MENDED:
        release = with_full_launch(record, watch_run.release)
        arms = _releases_comparison(record, record.work.last_good_release, release)
        snapshot = _comparing(group.config, arms)
        if snapshot.command.java_home:
            # Both arms are complete. One with no JDK ran before an update set this default JDK.
            snapshot.command.ClearField("java_home")
    else:
        snapshot = _comparing(snapshot, _flags_comparison(record, question, snapshot))
    if question not in trace_checks.QUESTIONS:
        snapshot = with_input(snapshot, inputs_of(trace)[0])
    if question in _TOPICS:
        _announce_only(_TOPICS[question], snapshot)
    config = with_defaults(as_pipeline(group, snapshot))
    if question in trace_checks.QUESTIONS:
        config.budget.max_trial_count = trace_trial_count(record.work.config, config)
    if not snapshot.search.HasField("seed"):
        config.search.ClearField("seed")
    # The creation time is in the id, as a deleted watch of the same name leaves its pipelines.
    suffix = f"{record.watch.create_time.ToMicroseconds() % (1 << 24):06x}"
    is_again = question == pb.QUESTION_REGRESSION and has_failed(record)
    ending = "own" if is_again else _ID_ENDINGS[question]
    config.id = f"{record.watch.id}-{suffix}-{watch_run.number}-{ending}"
    return config


def _keep_all_but_flags(snapshot: PipelineConfig) -> None:
    """Add rules that keep the parameters which a recommendation of flags can't carry."""
    names = {name for name, entry in CATALOGUE.items() if not entry.resource}
    if preset := preset_for(snapshot.command.args):
        names.update(*(mode.parameters for mode in preset.modes))
    rules = snapshot.search_space.flags
    for name in sorted(names - {each.name for each in rules}) if snapshot.command.args else ():
        rules.add(name=name, keep=True)


def _checks(record: WatchRecord) -> Iterator[Question.ValueType]:
    tuning = record.tuning
    if regressions.can_rerun_earlier_release(record):
        yield pb.QUESTION_REGRESSION
    if tuning.previous_flags:
        yield pb.QUESTION_PREVIOUS_FLAGS
    if tuning.full_flags:
        yield pb.QUESTION_DEFAULT_FLAGS
    if not record.watch.last_firing.java_version:
        yield pb.QUESTION_DRIFT


def _releases_comparison(record: WatchRecord, *releases: Release) -> ComparisonConfig:
    comparison = deepcopy(record.work.config.comparison)
    for arm, release in zip((comparison.before, comparison.after), releases, strict=True):
        arm.CopyFrom(ArmConfig() if has_failed(record) else _recommended(record.tuning))
        arm.MergeFrom(launch_of(release))
        arm.label = release.name
    return comparison


def _flags_comparison(
    record: WatchRecord, question: Question.ValueType, snapshot: PipelineConfig
) -> ComparisonConfig:
    before = after = _recommended(record.tuning)
    match question:
        case pb.QUESTION_PREVIOUS_FLAGS:
            before = _arm_with_only("previous flags", record.tuning.previous_flags)
        case pb.QUESTION_DEFAULT_FLAGS:
            before = _arm_with_only("JVM's defaults", [])
        case pb.QUESTION_NEW_FLAGS:
            after = _arm_with_only("new flags", record.work.challenger.full_flags)
    count = record.work.config.check_block_count
    return ComparisonConfig(
        before=before, after=after, block_count=count, margins=_margins(snapshot)
    )


def _recommended(tuning: Tuning) -> ArmConfig:
    if not tuning.recommendation.flags:
        return ArmConfig(label="own flags")
    return _arm_with_only("recommended flags", tuning.full_flags)


def _arm_with_only(label: str, flags: Sequence[str]) -> ArmConfig:
    """Return an arm that runs with exactly these flags, dropping those of the user's command."""
    return ArmConfig(label=label, flags=flags, drop_owner_flags=True)


def _margins(snapshot: PipelineConfig) -> list[Margin]:
    """Return the guardrails as margins, so that a cost which the owner accepts is no regression."""
    margins = {} if snapshot.HasField("server") else {m.CPU_TIME: Margin(metric=m.CPU_TIME)}
    for guardrail in snapshot.scoring.guardrails:
        margin = margins[guardrail.metric] = Margin(metric=guardrail.metric)
        if guardrail.HasField("max_worsening"):
            margin.max_change = min(max(guardrail.max_worsening, _MIN_MARGIN), _MAX_MARGIN)
    has_any = any(each.HasField("max_change") for each in margins.values())
    return list(margins.values()) if has_any else []


def _comparing(snapshot: PipelineConfig, comparison: ComparisonConfig) -> PipelineConfig:
    config = without_search(snapshot)
    config.comparison.CopyFrom(comparison)
    if (driver := driver_of(config)).tuned_resources(config):
        # Both arms get the template's container, so its cost can't tell them apart.
        driver.section(config).ClearField("tuned_resources")
        if config.scoring.footprint_metric in m.CONTAINER_METRICS:
            config.scoring.footprint_metric = m.PEAK_MEMORY
    return config


def _announce_only(
    allowed: Sequence[config_pb2.WebhookTopic.ValueType], snapshot: PipelineConfig
) -> None:
    for webhook in snapshot.webhooks:
        webhook.topics[:] = [each for each in webhook.topics or allowed if each in allowed]
    for webhook in [each for each in snapshot.webhooks if not each.topics]:
        snapshot.webhooks.remove(webhook)
