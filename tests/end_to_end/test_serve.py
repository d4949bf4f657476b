"""`groningen serve`, `groningen pipeline` and the examples, on real JVMs."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from groningen.client import Client
from tests.support.processes import Servers, groningen, running_in, verdict_of, write_script
from tests.support.site import ADMIN_TOKEN
from tests.support.waiting import wait_until

ROOT = Path(__file__).parent.parent.parent
TOKEN = {"GRONINGEN_TOKEN": ADMIN_TOKEN}
# Straight to the server, whatever proxy the environment names.
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@pytest.fixture
def command(java, job):
    return [java, "-Xms1g", "-XX:+UseParallelGC", *job, "5", "100"]


def write_config(path, command, **sections):
    config = {
        "command": {"args": command},
        "search_space": {"flags": [{"name": "Xmx", "range": {"low": "32m", "high": "64m"}}]},
        "scoring": {"goal": "footprint", "guardrails": [{"metric": "wall_time"}]},
        "search": {"seed": 1},
        "budget": {"max_trial_count": 20},
    }
    path.with_suffix(".new").write_text(json.dumps(config | sections))
    path.with_suffix(".new").replace(path)


@pytest.mark.slow
def test_an_operator_runs_a_pipeline_from_a_file_that_changes(tmp_path, command):
    file, paced = tmp_path / "job.json", {"id": "job", "sync": {"mode": "release_and_end"}}
    write_config(file, command, **paced)

    def pipeline(*args):
        result = groningen("pipeline", *args, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
        return result.stdout

    with Servers(tmp_path, None) as servers:
        options = ["--configFileNames=file:refresh=1:job.json", "--port=0", "--log-format", "json"]
        server = servers.start("", *options)
        address = servers.address(server)
        token = (tmp_path / ".groningen/token").read_text().strip()
        wait_until(lambda: "the release of generation 1" in servers.log(server))
        file.write_text('{"budgit": {}}')
        wait_until(lambda: "did you mean budget" in servers.log(server))
        write_config(file, command, budget={"max_trial_count": 21}, **paced)
        wait_until(lambda: "Revision 2 takes effect" in servers.log(server))
        assert re.search(r"^job +tune .* running .* Waiting for the rel", pipeline("list"), re.M)

        url = re.search(r"http://\S+/metrics", servers.log(server))[0]
        with pytest.raises(urllib.error.HTTPError, match="401"):
            DIRECT.open(url)
        request = urllib.request.Request(url, headers={"Authorization": f"Bearer {token}"})
        metrics = DIRECT.open(request).read().decode()
        for name in (
            "queue_depth",
            "backlog_bytes",
            "restarts_total",
            "valid_total",
            "best_fitness",
        ):
            assert re.search(rf"^groningen_\w*{name}\b", metrics, re.M), name

        environment = os.environ | {"GRONINGEN_ADDRESS": address, "GRONINGEN_TOKEN": token}
        subprocess.run(
            [sys.executable, ROOT / "examples/pace.py", "job"], env=environment, check=True
        )
        assert json.loads(pipeline("verdict", "job", "--json"))["outcome"] == "IMPROVED"
        assert "The configuration stays as it was" in pipeline("events", "job")
        assert re.search(
            r"^2 +default +calibration +0 +baseline +valid", pipeline("trials", "job"), re.M
        )
        pipeline("export", "job", "job.export")
        pipeline("delete", "job")
        assert "is finished, at revision 2" in pipeline("import", "job.export")

    assert server.returncode == 0
    lines = [json.loads(line) for line in servers.log(server).splitlines()]
    of_trial = [line for line in lines if line.get("trial_number") == 5]
    assert len(of_trial) >= 2
    assert len({(line["pipeline_id"], line["trace_id"]) for line in of_trial}) == 1


@pytest.mark.slow
def test_the_example_and_the_docs_grpcurl_commands_work(tmp_path, command, grpcurl):
    with Servers(tmp_path, None, TOKEN) as servers:
        address = servers.address(servers.start(""))
        path = f"{Path(grpcurl).parent}:{os.environ['PATH']}"
        environment = os.environ | TOKEN | {"GRONINGEN_ADDRESS": address, "PATH": path}

        def run(*args):
            result = subprocess.run(
                args, env=environment, cwd=tmp_path, capture_output=True, text=True
            )
            assert result.returncode == 0, result.stderr
            return result.stdout

        assert "-X" in run(sys.executable, ROOT / "examples/embed.py", *command)
        (script,) = re.findall(r"```sh\n([^`]*grpcurl[^`]*)```", (ROOT / "docs/api.md").read_text())
        script = script.replace('["java", "-jar", "app.jar"]', json.dumps(command))
        output = run("bash", "-ec", script.replace("/srv/app", str(tmp_path)))
    assert "EVENT_KIND_PIPELINE_ENDED" in output
    assert '"outcome": "OUTCOME_' in output


@pytest.mark.slow
def test_sigterm_lets_the_running_trial_finish(tmp_path, command):
    os.mkfifo(tmp_path / "gate")
    body = (
        f"{shlex.join(command)}\nif [ -e gate ]; then touch waiting; read line < gate; rm gate; fi"
    )
    write_config(tmp_path / "job.json", [write_script(tmp_path / "start.sh", body)], id="job")
    with Servers(tmp_path, None, TOKEN) as servers:
        server = servers.start("", "--config", "job.json", "--port", "0", "--drain-time", "100s")
        servers.address(server)
        health = re.search(r"http://[^/]+", servers.log(server))[0] + "/healthz"
        wait_until((tmp_path / "waiting").exists)
        server.send_signal(signal.SIGTERM)

        def is_draining():
            try:
                DIRECT.open(health)
            except urllib.error.HTTPError as error:
                return error.code == 503

        wait_until(is_draining)
        (tmp_path / "gate").write_text("go\n")
        assert server.wait() == 0
        assert running_in(tmp_path) == []

        with Client(
            servers.address(servers.start("", "--config", "job.json")), ADMIN_TOKEN
        ) as client:
            assert [each.id for each in client.pipelines()] == ["job"]
            judged = (e for e in client.events("job") if e.trial_number == 2)
            assert next(judged) and next(client.trials("job")).validity.valid


@pytest.mark.slow
def test_an_executor_runs_only_what_its_operator_allowed(tmp_path, redis_url, command):
    (allowed := tmp_path / "allowed").mkdir()
    refused = groningen(
        "serve", "executor", "--redis", redis_url, "--driver", "command", cwd=tmp_path
    )
    assert (refused.returncode, "--folder DIR" in refused.stderr) == (2, True)
    with Servers(tmp_path, redis_url, TOKEN) as servers:
        address = servers.address(
            servers.start("console executor", "--driver", "command", "--folder", allowed)
        )
        for file, args in ((tmp_path / "job.json", command), (allowed / "job.json", ["true"])):
            write_config(file, args)
            result = groningen(
                "pipeline", "create", "--address", address, file, cwd=tmp_path, env=TOKEN
            )
            assert (result.returncode, "outside the folders" in result.stderr) == (2, True)


@pytest.mark.slow
def test_tune_takes_a_configuration_with_several_groups_and_subjects(tmp_path, command):
    groups = [{"name": "a"}, {"name": "b", "subjects": {"count": 2}}]
    write_config(tmp_path / "job.json", command, clusters=[{"name": "east", "groups": groups}])
    result = groningen("tune", "--config", "job.json", "--slots", "2", "--json", cwd=tmp_path)
    verdicts = verdict_of(result)["verdicts"]
    assert [(each["group"], each["outcome"]) for each in verdicts] == [
        ("east/a", "IMPROVED"),
        ("east/b", "IMPROVED"),
    ]


def test_the_example_configuration_is_valid():
    result = groningen("config", "check", "--run-time", "1m", "examples/reports.yaml", cwd=ROOT)
    assert "In all, up to 160 restarts in about 1 h 20 min" in result.stdout
