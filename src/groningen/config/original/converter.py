"""Converts the original Groningen's `ProgramConfiguration` to a `PipelineConfig`."""

import contextlib
import re
from typing import Any

from google.protobuf.message import DecodeError

from groningen.config.checks.violations import Violations
from groningen.config.files.formats import Format, decode
from groningen.config.files.text import clean_text
from groningen.config.groups import Level
from groningen.config.limits import MAX_SUBJECT_COUNT
from groningen.config.original.search_space import candidate_flags, convert_space
from groningen.config.syntax.placeholders import INDEX
from groningen.original import configuration_pb2 as old
from groningen.v1 import config_pb2 as pb
from groningen.v1.config_pb2 import PipelineConfig

_ORIGINAL_FIELDS = re.compile(
    r"^[^#\"']*\b(param_block|jvm_search_restriction|subject_group|exp_settings_files_dir)\b",
    re.MULTILINE,
)
_WEIGHTS = {
    "latency_weight": "latency_weight",
    "throughput_weight": "throughput_weight",
    "memory_weight": "footprint_weight",
}
# For each of the original's fields: our field's name, and its minimum and maximum.
_SEARCH = {
    "num_crossovers": ("crossover_count", 1, 100),
    "mutation_prob": ("mutation_probability", 0, 1),
    "stagnant_gens": ("stagnant_generation_count", 0, 10_000),
    "elite_count": ("elite_count", 0, 199),
}
_SYNC_MODES = {
    old.GroningenParams.BASIC_SEMAPHORE: pb.SYNC_MODE_RELEASE_AND_END,
    old.GroningenParams.ITERATION_FINALIZATION_ONLY: pb.SYNC_MODE_RELEASE_AFTER,
}
_PERCENTILE = "pause_time_latency_score_percentile"
_IN_FLIGHT = "maximum_inflight_subject_restart_count"
_RESTART_TIME = "executor_wait_for_one_subject_restart_ms"
_POLL_TIME = "executor_sleep_btwn_polling_metrics_ms"
_USED = {
    *(*_WEIGHTS, *_SEARCH, _IN_FLIGHT, _RESTART_TIME, _POLL_TIME),
    *("duration", "restart", "pipeline_sync_type", "requested_pipeline_id"),
}
_WEEK_MINUTES = 7 * 24 * 60


def is_original(data: bytes, form: Format) -> bool:
    if form == "text":
        return any(_ORIGINAL_FIELDS.match(line) for line in clean_text(data, form).split("\n"))
    with contextlib.suppress(DecodeError):
        if form == "binary":
            fields = old.ProgramConfiguration.FromString(data).ListFields()
            return any(field.name != "cluster" for field, _ in fields)
    return False


def convert(data: bytes, form: Format) -> tuple[PipelineConfig, list[str]]:
    """Convert an original Groningen file to a configuration and warnings. Raises ConfigError."""
    given = old.ProgramConfiguration()
    decode(data, form, given, may_repeat=True)
    conversion = _Conversion(given)
    conversion.found.raise_any()
    if ignored := ", ".join(conversion.ignored):
        conversion.warnings.insert(0, f"these settings no longer mean anything: {ignored}")
    return conversion.config, conversion.warnings


class _Conversion:
    def __init__(self, given: old.ProgramConfiguration) -> None:
        self.config = PipelineConfig()
        self.found = Violations()
        self.warnings: list[str] = []
        self.ignored = ["deprecated_message_a"] if given.HasField("deprecated_message_a") else []

        self._level("", given, self.config)
        if not given.HasField("param_block"):
            self.found.add("param_block", "it is needed")
        elif not given.param_block.HasField("input_log_name"):
            self.found.add("param_block.input_log_name", "it is needed")
        self._parameters(given.param_block)
        space = given.jvm_search_restriction
        self.ignored += convert_space(space, self.config.search_space, self.found)
        if not given.cluster:
            self.found.add("cluster", "at least one is needed")
        names = (each.cluster for each in given.cluster)
        self.found.once_each("cluster[{}].cluster", "is named twice", names)
        for index, cluster in enumerate(given.cluster):
            self._cluster(f"cluster[{index}].", cluster)

    def _level(self, path: str, given: Any, level: Level) -> None:
        level.user = given.user
        values = {field.name: value for field, value in given.ListFields()}
        if (count := values.get("number_of_subjects")) is not None:
            self.found.between(f"{path}number_of_subjects", "it", count, 0, MAX_SUBJECT_COUNT)
            level.subjects.count = count
        if (count := values.get("number_of_default_subjects")) is not None:
            self.found.between(
                f"{path}number_of_default_subjects", "it", count, 0, MAX_SUBJECT_COUNT
            )
            level.subjects.control_count = count
        if (seconds := values.get("subject_warmup_timeout")) is not None:
            self.found.between(
                f"{path}subject_warmup_timeout", "it", seconds, 1, 60 * _WEEK_MINUTES
            )
            level.server.ready_timeout.seconds = seconds

    def _parameters(self, given: old.GroningenParams) -> None:
        config = self.config

        def checked(name: str, low: float, high: float) -> Any:
            self.found.between(f"param_block.{name}", "it", getattr(given, name), low, high)
            return getattr(given, name)

        config.id = given.requested_pipeline_id
        config.server.window.seconds = 60 * checked("duration", 1, _WEEK_MINUTES)
        # The original's limit is the count that disqualifies. Ours is the last one allowed.
        config.managed.max_restart_count = max(0, checked("restart", 1, 51) - 1)
        present = [field.name for field, _ in given.ListFields()]
        if _IN_FLIGHT in present:
            config.managed.max_restarting_count = checked(_IN_FLIGHT, 1, MAX_SUBJECT_COUNT)
        for name, time in (
            (_RESTART_TIME, config.managed.command_timeout),
            (_POLL_TIME, config.server.poll_interval),
        ):
            if name in present:
                time.FromMilliseconds(checked(name, 1000, 86_400_000))
        if _WEIGHTS.keys() & present:
            config.scoring.classic = True
            for name, ours in _WEIGHTS.items():
                setattr(config.scoring, ours, checked(name, 0, 1e12))
        for name in _SEARCH.keys() & present:
            ours, low, high = _SEARCH[name]
            setattr(config.search, ours, checked(name, low, high))
        if given.elite_count > 1:
            config.search.population_size = min(200, given.elite_count + 5)
        if mode := _SYNC_MODES.get(given.pipeline_sync_type):
            config.sync.mode = mode
        if mode == pb.SYNC_MODE_RELEASE_AND_END:
            config.sync.max_generation_time.CopyFrom(config.server.window)
        if checked(_PERCENTILE, 0, 100) != 99:
            self.warnings.append(f"param_block.{_PERCENTILE} is ignored: latency is always the p99")
        self.ignored += [f"param_block.{n}" for n in present if n not in {*_USED, _PERCENTILE}]

    def _cluster(self, path: str, given: old.ClusterConfig) -> None:
        cluster = self.config.clusters.add(name=given.cluster)
        self._level(path, given, cluster)
        if not given.cluster:
            self.found.add(f"{path}cluster", "a name is needed")
        if not given.subject_group:
            self.found.add(f"{path}subject_group", "at least one is needed")
        names = (each.subject_group_name for each in given.subject_group)
        self.found.once_each(path + "subject_group[{}].subject_group_name", "is named twice", names)
        for index, group in enumerate(given.subject_group):
            self._group(f"{path}subject_group[{index}].", group, cluster)

    def _group(self, path: str, given: old.SubjectGroupConfig, cluster: pb.ClusterConfig) -> None:
        group = cluster.groups.add(name=given.subject_group_name)
        self._level(path, given, group)
        if not group.name:
            self.found.add(f"{path}subject_group_name", "a name is needed")
        if not (group.user or cluster.user or self.config.user):
            self.found.add(f"{path}user", "none is in the group, its cluster or the top")
        if not given.exp_settings_files_dir.startswith("/"):
            self.found.add(f"{path}exp_settings_files_dir", "a path that starts with / is needed")
        group.managed.settings_directory = given.exp_settings_files_dir
        count = group.subjects.count or cluster.subjects.count or self.config.subjects.count
        if count == 1 or any(INDEX in each for each in given.restart_command):
            group.managed.restart_command.extend(given.restart_command)
        elif given.restart_command:
            self.warnings.append(
                f"{path}restart_command isn't run, as with no {INDEX} it would take the whole "
                "group down at once; each launcher restarts its own JVM instead"
            )
        for index, subject in enumerate(given.subject_config):
            at = f"{path}subject_config[{index}]"
            if subject.HasField("subject_index"):
                self.found.between(
                    f"{at}.subject_index", "it", subject.subject_index, 0, MAX_SUBJECT_COUNT
                )
                self.ignored.append(f"{at}.subject_index")
            if subject.HasField("jvm_parameters"):
                flags = candidate_flags(f"{at}.jvm_parameters", subject.jvm_parameters, self.found)
                group.candidates.add(flags=flags)
