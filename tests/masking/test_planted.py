"""Secrets in every place, through each kind of pipeline, on real JVMs.

The tests in system/test_kubernetes_tuning.py search a workload's pipelines in the same way.
"""

import asyncio
import json
import re
import shlex

import pytest

from groningen.client import AsyncClient
from groningen.errors import InputError
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.pipeline_pb2 import EVENT_KIND_TRIAL_JUDGED
from groningen.v1.watch_pb2 import WatchConfig
from tests.support.canaries import OWN_FLAGS, Service
from tests.support.collector import collecting
from tests.support.planted import (
    PIN,
    all_that_is_shown,
    leaks,
    open_to_others,
    secret,
    secrets_in,
)
from tests.support.processes import Servers, write_script
from tests.support.receiver import SECRET, Receiver
from tests.support.site import ADMIN_TOKEN, secret_of
from tests.support.waiting import eventually

VARIABLES = {
    "SHOP_PASSWORD": secret("variable"),
    "SHOP_PIN": PIN,
    "SHOP_DATABASE": f"postgres://shop:{secret('url-variable')}@db/shop",
    "JAVA_TOOL_OPTIONS": f"-Dshop.token={secret('tool-options')}",
    "REFERRED": secret("reference"),
}
OPTIONS = [
    f"-Dshop.password={secret('property')} and more",
    f"-Dshop.jdbc=jdbc:postgresql://db/shop?user=shop&password={secret('jdbc')}",
    "-XX:TieredStopAtLevel=1",
    "@shop.args",
]
ARGUMENTS = ["Chatty", "--api-key", secret("argument"), "{env:REFERRED}", "--"]
# Only these are in a configuration, and so in the store.
STORED = {secret(each) for each in ("property", "jdbc", "argument", "check", "probe", "webhook")}
QUICK = {"candidates": [{"flags": ["-Xmx64m"]}], "confirm_only_block_count": 6}


def jobs(folder, java, classes):
    """Make a configuration of each kind, one of which is a start script that fails."""
    options = [*OPTIONS[:-1], "-cp", classes, OPTIONS[-1]]
    check = ["sh", "-c", f"echo {secret('check')} >&2", "--password", secret("check")]
    command = {
        "args": [java, *options, *ARGUMENTS, "Job", "1", "1"],
        "working_directory": str(folder),
    }
    failing = [java, f"-Dshop.secret={secret('script')}", *options[1:], "Chatty", "--", "Job", "x"]
    script = write_script(folder / "start.sh", shlex.join(failing))
    after = {"args": command["args"], "flags": ["-Xmx64m"]}
    return {
        "tuned": {"command": command | {"check_command": check}, "search": QUICK},
        "compared": {"command": command, "comparison": {"after": after, "block_count": 6}},
        "traced": {"command": command, "trace": {"inputs": ["1"], "repeat_count": 1}},
        "failed": {"command": command | {"args": [script]}},
    }


async def run_briefly(client, config):
    """Run a pipeline until it has ended, or has tried both of its arms."""
    await client.create_pipeline(config)
    valid_arms = set()
    async for event in client.events(config.id):
        if event.kind == EVENT_KIND_TRIAL_JUDGED:
            trial = await client.get_trial(config.id, event.trial_number)
            valid_arms |= {trial.arm_id} if trial.validity.valid else set()
        if len(valid_arms) > 1:
            await client.stop_pipeline(config.id)
            break
    (group,) = (await client.wait(config.id)).groups
    assert group.HasField("failure") == (config.id == "failed"), group.failure


async def run_canaries(client, service, wrk, webhooks):
    probe = {"http_url": f"http://shop:{secret('probe')}@127.0.0.1:{{port}}/health"}
    load = [wrk, "-d1s", "-c2", "-t1", "-H", "X-Shop: {env:REFERRED}", "http://{host}:{port}/work"]
    server = {"ready": probe, "load_command": load}
    comparison = {"after": {"flags": ["-Xmx64m"]}, "block_count": 6}
    for name, section in (("canaries", {"search": QUICK}), ("arms", {"comparison": comparison})):
        config = service.config(by_command=False, server=server, **section)
        config.MergeFrom(PipelineConfig(id=name, webhooks=webhooks))
        await run_briefly(client, config)


@pytest.mark.slow
async def test_no_planted_secret_leaves_its_run(tmp_path, java_of, classes, wrk):
    (own := tmp_path / "own").mkdir()
    (ours := tmp_path / "ours").mkdir()
    (own / "shop.args").write_text(f"-Dshop.passphrase={secret('argument-file')}\n")
    reader = {"name": "reader", "secret": secret_of("reader"), "read_only": True}
    reader["max_calls_per_second"] = 10_000
    (own / "tokens.json").write_text(json.dumps({"tokens": [reader]}))
    flags = [*OWN_FLAGS, f"-Dshop.password={secret('service')}"]
    service = Service(own, 2, java_of(25), ["-cp", classes, "Chatty", "--", "Server"], flags)

    with Receiver() as receiver, collecting() as collector, service:
        ours_only = {"GRONINGEN_TOKEN": ADMIN_TOKEN, "GRONINGEN_WEBHOOK_SECRET": SECRET}
        ours_only["GRONINGEN_OTEL_EXPORTER_OTLP_ENDPOINT"] = collector.endpoint
        webhooks = [{"url": f"{receiver.url}/{secret('webhook')}"}]
        receiver.statuses = [500]
        with Servers(ours, None, VARIABLES | ours_only) as servers:
            drivers = ["--driver", "command", "--driver", "managed", "--folder", "/"]
            access = ["--tokens", own / "tokens.json", "--webhook-host", receiver.host]
            server = servers.start("", *drivers, *access, "--port", 0, "--slots", 2)
            address = servers.address(server)
            async with AsyncClient(address, ADMIN_TOKEN) as client:
                configs = jobs(own, java_of(25), classes)
                runs = [
                    run_briefly(client, PipelineConfig(id=name, webhooks=webhooks, **sections))
                    for name, sections in configs.items()
                ]
                await asyncio.gather(*runs, run_canaries(client, service, wrk, webhooks))
                watched = PipelineConfig(webhooks=webhooks, **configs["failed"])
                watched.command.args.append(f"--token={secret('argument')}")
                await client.create_watch(WatchConfig(id="shop", pipeline=watched))
                await eventually(lambda: _has_fired(client))
                unrunnable = PipelineConfig(**configs["tuned"])
                unrunnable.command.args[0] = f"./absent-{secret('property')} and more"
                with pytest.raises(InputError, match="no program") as refusal:
                    await client.create_pipeline(unrunnable)
            url = re.search(r"http://[\w.:]+", servers.log(server))[0]
            shown = await all_that_is_shown(address, url, secret_of("reader"))

    assert all(path.endswith(secret("webhook")) for path, _, _ in receiver.requests)
    shown |= {"webhooks": [news for _, _, news in receiver.requests], "traces": collector.data}
    shown |= {"log": servers.log(server), "refusal": refusal.value}
    assert leaks(shown | open_to_others(ours) | open_to_others(service.settings)) == {}
    # The search has come past what was masked, so it would have found what wasn't.
    for place in ("/pipelines/failed", "/pipelines/tuned/trials/1", "webhooks"):
        assert re.search(r"connecting with .{0,50}shop:\*{6}@db", str(shown[place])), place
    assert b"no program" in collector.data
    state = b"".join(each.read_bytes() for each in ours.rglob("*") if each.is_file())
    assert secrets_in(state) and all(e.startswith(tuple(STORED)) for e in secrets_in(state))


async def _has_fired(client):
    return (await client.get_watch("shop")).last_firing.result
