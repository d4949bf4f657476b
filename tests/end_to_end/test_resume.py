import os
import re
import shlex
import signal
import subprocess

import pytest

from tests.support.processes import (
    GRONINGEN,
    QUIET_GOAL,
    groningen,
    running_in,
    verdict_of,
    write_script,
)
from tests.support.waiting import wait_until

OPTIONS = [*QUIET_GOAL, "--max-trials", "20", "--range", "Xmx=32m..64m"]
# A start script is also run with nothing of ours.
PLAIN_RUN_COUNT = 1


def counting_script(folder, java, job, special_runs):
    """Counts its starts in the file `starts`; `special_runs` is a shell `case` on the count."""
    command = shlex.join([java, "-Xms1g", "-XX:+UseParallelGC", *job, "5", "200"])
    choice = f"case $(wc -l < starts) in {special_runs};; *) $JOB;; esac"
    body = f'echo >> starts\nJOB="{command}"\n{choice}'
    return write_script(folder / "start.sh", body)


def start_count(folder):
    return len((folder / "starts").read_text()) if (folder / "starts").exists() else 0


def expected_start_count(verdict, stderr):
    """Of a run with no faults. A busy host can starve the executor, which then repeats a trial."""
    starved = set(re.findall(r"Trial (\d+) doesn't count: the executor was suspended", stderr))
    return verdict["tested"]["trial_count"] + PLAIN_RUN_COUNT + len(starved)


def has_jvm(folder):
    return any(process.name() == "java" for process in running_in(folder))


def interrupt(folder, arguments, at_start, how):
    """Signal a `tune` in that start of its script, and return its status and standard error."""
    with subprocess.Popen(
        [GRONINGEN, "tune", *arguments],
        cwd=folder,
        stderr=subprocess.PIPE,
        text=True,
        process_group=0,
    ) as tune:
        wait_until(lambda: start_count(folder) == at_start and has_jvm(folder))
        os.killpg(tune.pid, how)
        stderr = tune.stderr.read()
    wait_until(lambda: not running_in(folder))
    return tune.returncode, stderr


@pytest.mark.slow
def test_an_interrupted_run_leaves_nothing_and_goes_on(tmp_path, java, job):
    script = counting_script(tmp_path, java, job, "6|14) $JOB sleep")
    arguments = [*OPTIONS, "--deadline", "200s", "--", script]
    status, stderr = interrupt(tmp_path, arguments, 6, signal.SIGINT)
    assert status == 130
    assert "groningen tune --resume" in stderr
    assert "Traceback" not in stderr
    stderr += interrupt(tmp_path, ["--resume"], 14, signal.SIGKILL)[1]

    changed = groningen("tune", "--resume", "--goal", "latency", cwd=tmp_path)
    assert changed.returncode == 2
    assert "scoring.goal differs" in changed.stderr

    resumed = groningen("tune", "--resume", "--json", *OPTIONS, "--", script, cwd=tmp_path)
    verdict = verdict_of(resumed)
    assert verdict["outcome"] == "IMPROVED"
    assert verdict["tested"]["invalid_trial_counts"].keys() <= {"flags not in effect"}
    assert start_count(tmp_path) == expected_start_count(verdict, stderr + resumed.stderr) + 2
    assert running_in(tmp_path) == []


@pytest.mark.slow
def test_a_failed_run_goes_on_once_its_cause_is_mended(tmp_path, java, job, redis_url):
    script = counting_script(tmp_path, java, job, "4|5|6) echo the database is down >&2; exit 1")
    failed = groningen("tune", "--redis", redis_url, *OPTIONS, "--", script, cwd=tmp_path)
    assert failed.returncode == 1
    assert "the database is down" in failed.stderr

    resumed = groningen("tune", "--redis", redis_url, "--resume", "--json", cwd=tmp_path)
    expected = expected_start_count(verdict_of(resumed), failed.stderr + resumed.stderr)
    assert start_count(tmp_path) == expected + 3
    assert not (tmp_path / ".groningen/store").exists()
