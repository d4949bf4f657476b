"""Managed canaries under a real supervisord, with traffic from outside."""

import asyncio
import contextlib
import json
import re
import subprocess

import pytest
from google.protobuf.json_format import MessageToJson

from groningen.client import AsyncClient
from groningen.errors import InputError
from groningen.host import Hosting, shared_services
from groningen.launcher.files import SubjectFiles
from groningen.rpc.service_context import Offer
from groningen.rpc.services import SERVICES
from groningen.state_folder import lock_state_folder
from groningen.v1 import pipeline_pb2 as pb
from groningen.v1 import trial_pb2
from tests.support.canaries import LEAKING, NEVER_READY, Service, Traffic
from tests.support.processes import GRONINGEN, Servers, groningen
from tests.support.redis_server import RedisServer
from tests.support.site import ADMIN_TOKEN, Site, all_tokens, listed
from tests.support.waiting import eventually, wait_until

AN_HOUR = {"window": {"seconds": 3600}}


@pytest.fixture
def service_of(tmp_path, java, server):
    with contextlib.ExitStack() as stack:
        yield lambda count: stack.enter_context(Service(tmp_path, count, java, server))


@pytest.fixture
async def live(service_of, redis_url, tmp_path):
    """All six services. They end before the supervisor does."""
    hosting = Hosting(tokens=all_tokens(), offer=Offer(drivers=("managed",)))
    with lock_state_folder(tmp_path / "state") as state:
        async with (
            shared_services(list(SERVICES.values()), hosting, state, redis_url) as hosted,
            AsyncClient(hosted.address, ADMIN_TOKEN) as client,
        ):
            yield Site(hosted.address, client, None)


def is_in_a_trial(service, index=0):
    return any("LogFile" in flag for flag in service.flags(index))


def assert_untouched(service):
    assert service.is_restored()
    assert {each.suffix for each in service.settings.iterdir()} == {".status"}


async def until_measuring(live, pipeline_id):
    async def is_measuring():
        trials = await listed(live.client.trials(pipeline_id))
        return any(each.execution.activity == "being measured" for each in trials)

    await eventually(is_measuring)


@pytest.mark.slow
async def test_harmful_candidates_never_cost_more_than_the_spare_subjects(service_of, live):
    service = service_of(4)
    config = service.config(
        by_command=False,
        managed={"max_failure_count": 1, "min_healthy_count": 2},
        server={"ready_timeout": {"seconds": 6}},
        subjects={"count": 0},
        search={"candidates": [{"flags": ["-Xmx16m", LEAKING]}, {"flags": [NEVER_READY]}]},
    )
    with Traffic(service, pause_seconds=0.005) as traffic:
        created = await live.client.create_pipeline(config)
        await live.until(created.id, lambda p: p.groups[0].progress.generation_count)
        paused = await live.until(
            created.id, lambda p: p.groups[0].pause_reason and not p.groups[0].needs_restoring
        )
    assert traffic.min_serving >= 2
    assert paused.state == pb.PIPELINE_STATE_PAUSED
    assert "2 of the last 2 canaries have failed" in paused.groups[0].pause_reason
    failed = [
        t.validity for t in await listed(live.client.trials(created.id)) if t.arm_id != "baseline"
    ]
    assert {each.reason for each in failed} == {
        trial_pb2.INVALID_REASON_OUT_OF_MEMORY,
        trial_pb2.INVALID_REASON_NO_START,
    }
    assert_untouched(service)


async def test_restarts_are_counted_and_a_subject_that_flaps_is_put_back(service_of, live):
    service = service_of(1)
    created = await live.client.create_pipeline(
        service.config(managed={"max_restart_count": 1}, server=AN_HOUR)
    )
    for count in (2, 3):

        async def has_started(count=count):
            return service.start_count(0) == count and is_in_a_trial(service)

        await eventually(has_started)
        service.get(0, "/exit")
    failed = await live.until(created.id, lambda p: p.state == pb.PIPELINE_STATE_FAILED)
    assert "restarted 2 time(s)" in failed.groups[0].failure.message
    (trial,) = await listed(live.client.trials(created.id))
    assert trial.restart_count == 2
    assert_untouched(service)


@pytest.mark.slow
async def test_a_closed_gate_holds_up_a_restart_and_deleting_restores(service_of, live, tmp_path):
    service, gate = service_of(1), tmp_path / "open-0"
    managed = {"gate_command": ["test", "-e", f"{tmp_path}/open-{{index}}"]}
    created = await live.client.create_pipeline(service.config(managed=managed, server=AN_HOUR))

    async def is_waiting():
        return "waiting for the gate" in await live.messages(created.id)

    await eventually(is_waiting)
    assert service.start_count(0) == 1
    gate.touch()
    await until_measuring(live, created.id)
    assert is_in_a_trial(service)
    await live.client.delete_pipeline(created.id, force=True)
    assert_untouched(service)


@pytest.mark.slow
async def test_restoring_by_hand_pauses_the_pipeline(service_of, live, tmp_path):
    service = service_of(1)
    created = await live.client.create_pipeline(service.config(server=AN_HOUR))
    await until_measuring(live, created.id)
    result = await asyncio.to_thread(groningen, "restore", service.settings, "--json", cwd=tmp_path)
    assert [each["restored"] for each in json.loads(result.stdout)["subjects"]] == [True]
    paused = await live.until(
        created.id, lambda p: p.groups[0].pause_reason and not p.groups[0].needs_restoring
    )
    assert "by hand" in paused.groups[0].pause_reason
    assert_untouched(service)


@pytest.mark.slow
async def test_a_subject_that_cannot_be_restored_is_reported_until_it_is(service_of, live):
    service = service_of(1)
    config = service.config(
        by_command=False,
        managed={"command_timeout": {"seconds": 1}},
        server=AN_HOUR | {"ready_timeout": {"seconds": 4}},
    )
    created = await live.client.create_pipeline(config)
    await until_measuring(live, created.id)
    subprocess.run([*service.control, "stop", "canary-0"], check=True)
    await live.client.stop_pipeline(created.id)
    stuck = await live.until(
        created.id, lambda p: any(each.stuck for each in p.groups[0].unrestored_subjects)
    )
    assert stuck.state == pb.PIPELINE_STATE_STOPPING
    assert "Subject 0 is NOT RESTORED" in await live.messages(created.id)
    subprocess.run([*service.control, "start", "canary-0"], check=True)
    await live.until(created.id, lambda p: p.state == pb.PIPELINE_STATE_STOPPED)
    assert_untouched(service)


@pytest.mark.slow
async def test_a_faulty_set_up_is_named_before_any_candidate_runs(service_of, live, tmp_path):
    service = service_of(1)
    for sections, words in [
        ({"managed": {"settings_directory": "/proc/sys"}}, "can't be written"),
        ({"managed": {"settings_directory": str(tmp_path)}}, "no `groningen launch"),
        ({"managed": {"restart_command": ["absent", "{index}"]}}, "no program 'absent'"),
        ({"server": {"ready": {"http_url": "http://127.0.0.1:{port}/none"}}}, "status 404"),
    ]:
        with pytest.raises(InputError, match=re.escape(words)):
            await live.client.create_pipeline(service.config(**sections))
    for program, words in [("true", "restarted nothing"), ("false", "exited with status 1")]:
        managed = {"restart_command": [program, "{index}"], "command_timeout": {"seconds": 1}}
        created = await live.client.create_pipeline(service.config(managed=managed))
        failed = await live.until(created.id, lambda p: p.state == pb.PIPELINE_STATE_FAILED)
        assert f"the restart command {words}" in failed.groups[0].failure.message
        await live.client.delete_pipeline(created.id)
    assert service.start_count(0) == 1
    assert_untouched(service)


@pytest.mark.slow
def test_with_every_service_and_redis_killed_the_canaries_come_back_in_turn(java, server, tmp_path):
    """The short form of `benchmarks.executor_kills`. Only the minimum keeps the restarts apart."""
    limits = {"min_healthy_count": 2, "max_restarting_count": 3, "unattended_time": {"seconds": 2}}
    with (
        Service(tmp_path, 3, java, server) as service,
        RedisServer() as redis,
        Servers(tmp_path, redis.url) as servers,
        Traffic(service, 0.005) as traffic,
    ):
        config = service.config(by_command=False, managed=limits)
        (tmp_path / "shop.json").write_text(MessageToJson(config))
        options = ["--config", "shop.json", "--listen", "127.0.0.1:0"]
        process = servers.start("", *options, "--driver", "managed", "--folder", tmp_path)
        wait_until(lambda: is_in_a_trial(service, 1) and is_in_a_trial(service, 0))
        process.kill()
        redis.process.kill()
        process.wait()
        assert all(SubjectFiles(service.settings / name).read_settings() for name in "01")
        wait_until(service.is_restored)
        subprocess.run([GRONINGEN, "restore", service.settings], check=True)
        assert_untouched(service)
    assert traffic.min_serving == 2
