import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from groningen.cli.commands.simulate.command import simulate
from groningen.errors import GroningenError, InputError

SMALL = "--hosts 8 --trials 60"
app = typer.Typer()
app.command()(simulate)


def invoke(options):
    return CliRunner().invoke(app, f"{SMALL} {options}")


def report_of(options):
    return json.loads(invoke(f"{options} --json").stdout)


def test_one_seed_gives_one_result_in_any_process():
    options = "--users 3 --fail scheduler --fail cluster --good-enough 0.1@0.001ms"
    command = [Path(sys.executable).with_name("groningen"), "simulate", "--json"]
    environment = {**os.environ, "PYTHONHASHSEED": "7"}
    printed = subprocess.check_output([*command, *f"{SMALL} {options}".split()], env=environment)

    assert json.loads(printed) == report_of(options) != report_of(f"{options} --seed 2")


def test_an_alternative_has_the_same_arrivals():
    report = report_of("--compare hosts=400")
    (larger,) = report["alternatives"]

    assert report["completed_trial_count"] == larger["completed_trial_count"] == 60
    assert report["arrival_trials_per_second"] == larger["arrival_trials_per_second"]
    assert (report["offered_load"], larger["offered_load"]) == (0.8, 0.016)
    assert report["waiting"]["max_seconds"] > larger["waiting"]["max_seconds"] == 0


def test_the_table_and_the_plot_name_alternatives_and_failures(tmp_path):
    plot = tmp_path / "load.html"
    table = invoke(f"--fail cluster@20s --compare fitness=cpu-spreader --plot {plot}").stdout
    page = plot.read_text()

    assert "failed at 20.0 s: recovered in" in table
    assert all("fitness=cpu-spreader" in each for each in (table, page))
    assert "Simulated time (s)" in page
    assert "<script src" not in page


@pytest.mark.parametrize(("body", "completed"), [("return 0", 0), ("raise KeyError('oops')", 60)])
def test_a_bad_plugin_ends_with_an_honest_count(tmp_path, body, completed):
    (tmp_path / "mine.py").write_text(f"def fitness(request, host, running):\n    {body}\n")
    report = report_of(f"--clusters 1 --host-score {tmp_path}/mine.py:fitness")

    assert report["completed_trial_count"] == completed == 60 - report["unfinished_trial_count"]
    assert ["oops" in each for each in report["plugin_complaints"]] == [True] * bool(completed)


def test_the_time_limit_cuts_a_run_short_and_says_so():
    result = invoke("--trials 2000 --max-time 1ms --json")
    report = json.loads(result.stdout)

    assert type(result.exception) is GroningenError
    assert report["reached_time_limit"]
    assert report["unfinished_trial_count"] == 2000 - report["completed_trial_count"] > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--hosts 0", "--hosts must be from 1"),
        ("--hosts 3", "4 clusters need at least 4"),
        ("--trials 99999999999", "--trials must be from 1 to 500,000"),
        ("--trial-sizes 2:64g", "2:64g fits no host of 8:32g"),
        ("--trial-sizes 2:1g=0", "weight must be"),
        ("--host-size 8", "--host-size takes"),
        ("--host-size inf:1g", "CPUs must be"),
        ("--imbalance 5", "a ratio like 5:0"),
        ("--imbalance 0:0", "sends no trial"),
        ("--arrival-rate 0", "--arrival-rate must be"),
        ("--arrival-rate nan", "--arrival-rate must be"),
        ("--duration 5-1m", "shorter time first"),
        ("--duration soon", "--duration takes"),
        ("--schedulers 1 --fail scheduler", "must leave a scheduler"),
        ("--clusters 2 --fail cluster --fail cluster", "must leave a cluster"),
        ("--clusters 2 --hosts 2 --fail cluster --fail host", "must leave a host"),
        ("--fail host@never", "--fail takes"),
        ("--compare trials=5", "--compare takes"),
        ("--compare hosts=many", "with hosts=many, --hosts takes a whole number"),
        ("--max-time 0", "--max-time takes"),
        ("--plot no/such/folder.html", "can't be written"),
    ],
)
def test_bad_input_is_refused(options, message):
    error = invoke(options).exception
    assert isinstance(error, InputError)
    assert message in str(error)
