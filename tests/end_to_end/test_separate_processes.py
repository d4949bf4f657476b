"""Each service in a process of its own, as `groningen serve NAME` runs it."""

import asyncio

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from groningen.client import AsyncClient
from groningen.errors import GroningenError, InputError, NotFoundError
from groningen.rpc.channels import bearer
from groningen.rpc.services import SERVICES
from groningen.scoring.reasons import BLAMELESS
from groningen.v1.pipeline_pb2 import EVENT_KIND_TRIAL_JUDGED
from groningen.v1.verdict_pb2 import OUTCOME_IMPROVED
from tests.support.collector import collecting
from tests.support.processes import Servers
from tests.support.simulation import make_config

TOKEN = "a-token-for-tests"


@pytest.fixture
def collector():
    with collecting() as running:
        yield running


def small_config(tmp_path, java, job):
    return make_config(
        command={
            "args": [java, "-Xms1g", "-XX:+UseParallelGC", *job, "5", "200"],
            "working_directory": str(tmp_path),
        },
        search_space={"flags": [{"name": "Xmx", "range": {"low": "32m", "high": "64m"}}]},
        scoring={"goal": "GOAL_FOOTPRINT", "guardrails": [{"metric": "wall_time"}]},
        budget={"max_trial_count": 20},
    )


def start_each(servers):
    options = {"executor": ["--driver", "command", "--folder", "."]}
    processes = {name: servers.start(name, *options.get(name, [])) for name in SERVICES}
    return processes, {name: servers.address(process) for name, process in processes.items()}


def assert_healthy_and_reflective(name, address):
    proto_name = SERVICES[name].proto_name
    with grpc.insecure_channel(address) as channel:
        health = health_pb2_grpc.HealthStub(channel).Check(
            health_pb2.HealthCheckRequest(service=proto_name)
        )
        assert health.status == health_pb2.HealthCheckResponse.SERVING
        with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
            ProtoReflectionDescriptorDatabase(channel).get_services()
        request = reflection_pb2.ServerReflectionRequest(list_services="")
        stub = reflection_pb2_grpc.ServerReflectionStub(channel)
        (reply,) = stub.ServerReflectionInfo(iter([request]), metadata=bearer(TOKEN))
        assert proto_name in [each.name for each in reply.list_services_response.service]


@pytest.mark.slow
async def test_six_processes_run_a_pipeline_as_one_trace(tmp_path, redis_url, collector, java, job):
    environment = {
        "GRONINGEN_TOKEN": TOKEN,
        "GRONINGEN_OTEL_EXPORTER_OTLP_ENDPOINT": collector.endpoint,
        "OTEL_SERVICE_NAME": "shop",
        "OTEL_SDK_DISABLED": "true",
    }
    with Servers(tmp_path, redis_url, environment) as servers:
        processes, addresses = start_each(servers)
        for name, address in addresses.items():
            assert_healthy_and_reflective(name, address)
        async with AsyncClient(addresses["console"], "wrong") as stranger:
            with pytest.raises(GroningenError, match="token"):
                await stranger.create_pipeline(small_config(tmp_path, java, job))

        async with AsyncClient(addresses["console"], TOKEN) as client:
            with pytest.raises(NotFoundError):
                await client.get_pipeline("absent")
            with pytest.raises(InputError, match="too small"):
                await client.create_pipeline(make_config(budget={"max_trial_count": 3}))
            created = await client.create_pipeline(small_config(tmp_path, java, job), "once")
            assert (
                await client.create_pipeline(small_config(tmp_path, java, job), "once")
            ).id == created.id
            async for event in client.events(created.id):
                if event.kind == EVENT_KIND_TRIAL_JUDGED and event.trial_number == 1:
                    await asyncio.to_thread(servers.address, servers.start("extractor"))
            verdict = await client.get_verdict(created.id)
            trials = [trial async for trial in client.trials(created.id)]

    assert verdict.outcome == OUTCOME_IMPROVED
    # On a busy host so short a job can end before its memory is sampled, and is then run again.
    counted = [each for each in trials if each.validity.reason not in BLAMELESS]
    assert len(counted) == verdict.tested.trial_count
    assert [process.returncode for process in processes.values()] == [0] * 6
    trace = collector.traces.pop(created.trace_context["traceparent"].split("-")[1])
    assert {service for service, _, _ in trace} == {f"groningen-{name}" for name in SERVICES}
    assert len({instance for service, instance, _ in trace if "extractor" in service}) == 2
    others = {name for spans in collector.traces.values() for _, _, name in spans}
    assert all("ControlService" in name or "Reflection" in name for name in others), others
    assert {"groningen.trials.valid", "groningen.extractor.read"} <= collector.metrics.names
