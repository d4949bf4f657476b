"""`groningen tune --param` as its user runs it, on a real JVM."""

import json
import os
import subprocess

import pytest

from groningen.errors import MeasurementError
from groningen.services.executor.drivers.command.driver import CommandDriver
from groningen.v1.executor_pb2 import TrialSpec
from tests.support.processes import groningen, verdict_of
from tests.support.simulation import make_config

TEMPLATE = b"# M\xfcnchen ****** ${share} {other}\r\nshare = {share}\r\npassword = hunter2-xyz9\r\n"
OPTIONS = [
    *(
        "--goal",
        "throughput",
        "--seed",
        "1",
        "--collector",
        "serial",
        "--template",
        "knobs.in=knobs.properties",
    ),
    *("--param", "threads=1..8", "--baseline", "threads=1", "--param", "codec=slow,fast"),
    *("--param", "share=0.3..0.8", "--baseline", "share=0.4"),
]


@pytest.fixture
def tune(java, classes, tmp_path):
    (tmp_path / "knobs.in").write_bytes(TEMPLATE)

    def run(*options, rows="100"):
        command = [java, f"-Drows={rows}", "-cp", classes, "Knobs", "{threads}"]
        return groningen("tune", *options, "--", *command, cwd=tmp_path, env={"CODEC": "{codec}"})

    return run


@pytest.mark.slow
def test_settings_are_searched_wherever_they_stand_and_the_answer_runs(tune, tmp_path):
    verdict = verdict_of(tune("--json", *OPTIONS))
    found = verdict["parameters"]
    assert verdict["outcome"] == "IMPROVED"
    assert (int(found["threads"]) > 2, found["codec"], float(found["share"]) > 0.5) == (
        True,
        "fast",
        True,
    )
    assert verdict["tested"]["baseline_parameters"] == {
        "threads": "1",
        "codec": "slow",
        "share": "0.4",
    }
    assert (verdict["tested"]["command"][-1], verdict["command"][-1]) == ("1", found["threads"])
    assert not os.path.lexists(tmp_path / "knobs.properties")
    assert verdict["files"][0]["filled_lines"] == [f"share = {found['share']}"]
    assert "hunter2" not in json.dumps(verdict)

    printed = groningen("tune", "--resume", cwd=tmp_path).stdout
    lines = [each for each in printed.splitlines() if each.startswith(("  cp ", "  CODEC=fast "))]
    output = subprocess.check_output("\n".join(lines), shell=True, cwd=tmp_path, text=True)
    assert output == f"threads={found['threads']}\nProcessed 100 rows\n"
    written = TEMPLATE.replace(b" {share}", f" {found['share']}".encode())
    assert (tmp_path / "knobs.properties").read_bytes() == written


@pytest.mark.slow
def test_a_setting_that_changes_the_result_is_never_recommended(tune):
    options = [*OPTIONS, "--param", "rows=100,1", "--max-trials", "20"]
    verdict = verdict_of(tune("--json", *options, rows="{rows}"))
    assert verdict["tested"]["invalid_trial_counts"]["different work"]
    assert "rows" not in verdict["parameters"]


def test_a_file_of_the_owners_is_never_overwritten(tune, tmp_path):
    (tmp_path / "knobs.properties").write_text("share = 0.4")
    result = tune(*OPTIONS)
    assert (result.returncode, "never overwrites" in result.stderr) == (2, True)
    assert (tmp_path / "knobs.properties").read_text() == "share = 0.4"


def test_a_setting_that_stands_nowhere_is_refused(tune):
    result = tune(*OPTIONS, "--param", "batch=1,2")
    assert (result.returncode, "{batch} is not in the command" in result.stderr) == (2, True)


async def test_a_trial_does_not_start_once_its_placeholder_is_gone(tmp_path):
    rules = [{"name": "codec", "choices": {"values": ["slow", "fast"]}}]
    spec = TrialSpec(config=make_config(search_space={"parameters": rules}))
    with pytest.raises(MeasurementError, match="is not in the command"):
        await CommandDriver(tmp_path).start(spec, print)
