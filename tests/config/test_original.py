"""The original Groningen's configuration files."""

import json

import pytest
from google.protobuf import text_format

from groningen.cli.main import app
from groningen.config.files.loading import load
from groningen.config.groups import resolve
from groningen.config.sources import Content
from groningen.errors import ConfigError
from groningen.original.configuration_pb2 import JvmSearchSpace, ProgramConfiguration
from groningen.v1.config_pb2 import SYNC_MODE_RELEASE_AFTER, SYNC_MODE_RELEASE_AND_END
from tests.support.processes import groningen

TEMPLATE = """
user: "ops" number_of_subjects: 4
param_block {{ input_log_name: "gc" {parameters} }}
jvm_search_restriction {{ {space} }}
cluster {{
  cluster: "one" subject_warmup_timeout: 45 number_of_default_subjects: 1
  subject_group {{ subject_group_name: "api" exp_settings_files_dir: "/var/api" {group} }}
  subject_group {{
    subject_group_name: "batch" exp_settings_files_dir: "/var/batch"
    user: "etl" number_of_subjects: 0 number_of_default_subjects: 0
  }}
}}
"""


def text(parameters="", space="", group=""):
    return TEMPLATE.format(parameters=parameters, space=space, group=group)


def loaded(**parts):
    return load(Content(text(**parts).encode(), "text"), "old.cfg")


def test_an_explicit_zero_beats_an_outer_value():
    found = [
        (c.user, c.subjects.count, c.subjects.control_count, c.server.ready_timeout.seconds)
        for c in (group.config for group in resolve(loaded().config))
    ]
    assert found == [("ops", 4, 1, 45), ("etl", 0, 0, 45)]


def test_a_binary_file_loads_like_its_text():
    parts = {"parameters": "duration: 5 restart: 2", "space": "heap_size { value: 64 }"}
    data = text_format.Parse(text(**parts), ProgramConfiguration()).SerializeToString()
    assert load(Content(data, "binary"), "old.bin") == loaded(**parts)


def test_only_a_file_that_sets_a_weight_is_scored_the_classic_way():
    assert not loaded().config.HasField("scoring")
    scoring = loaded(parameters="memory_weight: 300").config.scoring
    assert (scoring.classic, scoring.latency_weight, scoring.footprint_weight) == (True, 1, 300)


def test_both_sync_modes_carry_over():
    sync = loaded(parameters="pipeline_sync_type: BASIC_SEMAPHORE duration: 2").config.sync
    assert (sync.mode, sync.max_generation_time.seconds) == (SYNC_MODE_RELEASE_AND_END, 120)
    sync = loaded(parameters="pipeline_sync_type: ITERATION_FINALIZATION_ONLY").config.sync
    assert sync.mode == SYNC_MODE_RELEASE_AFTER


def test_ranges_become_rules_and_what_means_nothing_is_named():
    space = """gc_mode: USE_PARALLEL_OLD gc_mode: USE_PARALLEL
        heap_size { floor: 512 ceiling: 512 } survivor_ratio { value: 0 }
        gc_time_ratio { floor: 0 ceiling: 90 step_size: 10 }
        max_new_size { value: 16 } cms_incremental_pacing: true"""
    result = loaded(space=space, parameters='checkpoint_file: "x" subjects_to_display: 9')
    rules = {rule.name: rule for rule in result.config.search_space.flags}
    assert len(result.config.search_space.collectors) == 1
    assert (rules.pop("MaxHeapSize").pin, rules.pop("SurvivorRatio").keep) == ("512m", True)
    assert (rules.pop("GCTimeRatio").range.low, rules) == ("10", {})
    (warning,) = result.warnings
    for name in (
        "checkpoint_file",
        "subjects_to_display",
        "max_new_size",
        "cms_incremental_pacing",
    ):
        assert name in warning


def test_a_command_that_would_restart_a_whole_group_is_left_out_and_refused_in_our_files():
    def commands(result):
        return [each.config.managed.restart_command for each in resolve(result.config)]

    whole = loaded(group='restart_command: "restart-all"')
    assert commands(whole) == [[], []]
    assert "restart_command isn't run" in whole.warnings[-1]
    assert commands(loaded(group='restart_command: "restart-{index}"'))[0] == ["restart-{index}"]
    alone = 'restart_command: "restart" number_of_subjects: 1 number_of_default_subjects: 0'
    assert commands(loaded(group=alone))[0] == ["restart"]
    ours = 'managed { settings_directory: "/a" restart_command: "restart" } subjects { count: 2 }'
    with pytest.raises(ConfigError, match="the whole group down at once"):
        load(Content(ours.encode(), "text"), "new.cfg")


def test_a_hand_picked_subject_becomes_a_candidate():
    values = {"heap_size": 256, "new_size": 64, "max_gc_pause_millis": 50, "cms_exp_avg_factor": 9}
    fields = [
        f"{f.name}: true"
        if f.type == f.TYPE_BOOL
        else f"{f.name} {{ value: {values.get(f.name, 0)} }}"
        for f in JvmSearchSpace.DESCRIPTOR.fields[1:]
    ]
    group = f"subject_config {{ jvm_parameters {{ gc_mode: USE_PARALLEL {' '.join(fields)} }} }}"
    (candidate,) = loaded(group=group).config.clusters[0].groups[0].candidates
    assert " ".join(candidate.flags) == (
        "-XX:+UseParallelGC -Xms256m -XX:MaxHeapSize=256m -XX:NewSize=64m -XX:MaxGCPauseMillis=50"
    )


@pytest.mark.parametrize(
    ("parts", "complaint"),
    [
        ({"space": "heap_size { floor: 9 ceiling: 5 }"}, "heap_size: the floor, 9, is above"),
        ({"space": "heap_size { value: 9 floor: 5 }"}, "heap_size: it takes a value, or else"),
        ({"space": "new_ratio { floor: 1 ceiling: 5 step_size: 0 }"}, r"new_ratio\.step_size"),
        ({"space": "new_ratio { value: 5000 }"}, "new_ratio: it must be from 0 to 1,000"),
        ({"space": "heap_sise { value: 5 }"}, "line 4: .*did you mean heap_size"),
        ({"parameters": "pause_time_latency_score_percentile: 101"}, "percentile: it must be"),
        ({"group": "number_of_default_subjects: 4"}, "controls of one/api must be from 0 to 3"),
        ({"group": 'exp_settings_files_dir: "api"'}, r"subject_group\[0\]\.exp_settings_files_dir"),
        ({"group": "subject_config { jvm_parameters {} }"}, "needs every setting"),
    ],
)
def test_what_the_original_met_in_mid_run_is_refused_at_load(parts, complaint):
    with pytest.raises(ConfigError, match=rf"old\.cfg: .*{complaint}"):
        loaded(**parts)


def test_a_user_found_nowhere_is_an_error():
    with pytest.raises(ConfigError, match=r"cluster\[0\]\.subject_group\[0\]\.user"):
        load(Content(text().replace('user: "ops"', "").encode(), "text"), "old.cfg")


def test_a_converted_file_has_the_same_plan(tmp_path, monkeypatch, capsys):
    def config(*args):
        assert not app(["config", *args], standalone_mode=False)
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    (tmp_path / "old.cfg").write_text(text(parameters="duration: 10 elite_count: 2"))
    config("convert", "old.cfg", "new.yaml")
    old, new = (
        json.loads(config("check", "--json", name))
        for name in ("proto:txtfile:old.cfg", "new.yaml")
    )
    assert "input_log_name" in old.pop("warnings")[0]
    assert new == old | {"warnings": []}
    again = groningen("config", "convert", "old.cfg", "new.yaml", cwd=tmp_path)
    assert (again.returncode, "exists" in again.stderr) == (2, True)
