"""An external Redis that fails over, is full, or is configured in a way that must be refused."""

import asyncio
import contextlib
import signal

import pytest
import redis

from groningen.errors import InputError, UnavailableError
from groningen.store import StoreError, client, keys, open_store
from groningen.v1.pipeline_pb2 import Pipeline
from groningen.v1.replica_pb2 import Replica
from tests.support.audit import Report, audit
from tests.support.faults import free_address
from tests.support.records import stored_pipeline
from tests.support.replicated import PASSWORD, Replicated, TcpRedis
from tests.support.site import job_config, listed, simulated_site
from tests.support.waiting import eventually


async def refusal_of(url, kind=InputError):
    with pytest.raises(kind) as refusal:
        async with open_store(url):
            pass
    return str(refusal.value)


@pytest.mark.slow
async def test_a_pipeline_loses_nothing_when_sentinel_replaces_a_killed_primary(tmp_path):
    report = Report()
    with Replicated(tmp_path) as servers:
        async with simulated_site(servers.start_sentinel(), tmp_path) as site:

            def kill_in_the_eighth(trial):
                if trial.number == 8:
                    servers.fail_over("kill")

            site.driver.tamper = kill_in_the_eighth
            pipeline = await site.client.create_pipeline(job_config())
            await audit(site.client, pipeline.id, report)
        assert servers.has_failed_over()
    assert report.problems == []
    assert report.trial_count > 8 and report.rerun_count == 0


async def test_an_address_is_followed_and_only_what_the_replica_has_counts(tmp_path, monkeypatch):
    with Replicated(tmp_path) as servers:
        target, (replica,) = servers.primary, servers.replicas

        async def relay(reader, writer):
            try:
                while data := await reader.read(1 << 16):
                    writer.write(data)
            finally:
                writer.close()

        async def forward(reader, writer):
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", target.port)
            relays = (relay(reader, far_writer), relay(far_reader, writer))
            await asyncio.gather(*relays, return_exceptions=True)

        async with await asyncio.start_server(forward, "127.0.0.1") as proxy:
            url = f"redis://:{PASSWORD}@127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
            async with open_store(url) as store:
                await stored_pipeline(store)
                replica.process.send_signal(signal.SIGSTOP)
                with monkeypatch.context() as patch:
                    patch.setattr(client, "_WAIT_MILLISECONDS", 20)
                    for call in (
                        store.pipelines.create(Pipeline(id="late", version=1), []),
                        store.pipelines.get("late"),
                    ):
                        with pytest.raises(StoreError, match="replicas don't confirm"):
                            await call
                replica.process.send_signal(signal.SIGCONT)
                await store.pipelines.get("late")

                # The two change places, and connections to the old primary stay open.
                replica.client.replicaof("NO", "ONE")
                servers.primary.client.replicaof("127.0.0.1", replica.port)
                target = replica

                async def is_written():
                    with contextlib.suppress(StoreError):
                        await store.pipelines.create(Pipeline(id="after", version=1), [])
                        return True

                await eventually(is_written)
                assert replica.client.exists(*map(keys.pipeline, ("p", "late", "after"))) == 3
        assert "read-only replica" in await refusal_of(f"{servers.primary.url}/1", UnavailableError)


async def test_a_server_that_asks_for_no_password_is_refused(tmp_path):
    with TcpRedis(tmp_path, password="") as server:
        for url in (f"redis://{server.address}", server.url):
            assert "Redis asks for no password" in await refusal_of(url)
        assert server.client.keys() == []
        async with open_store(f"redis://{server.address}?unsafe_no_password=true") as store:
            await stored_pipeline(store)


async def test_a_wrong_password_and_a_sentinel_with_none_are_refused(tmp_path):
    with TcpRedis(tmp_path) as server:
        words = await refusal_of(f"redis://:Zk9q@{server.address}", UnavailableError)
        assert words == "can't use Redis: the URL's password is missing or wrong"
        watching = f"sentinel monitor store 127.0.0.1 {server.port} 1"
        with TcpRedis(tmp_path, watching, password="", is_sentinel=True) as sentinel:
            url = f"redis+sentinel://:{PASSWORD}@{sentinel.address}/store"
            assert "Sentinel of Redis asks for no password" in await refusal_of(url)
            assert "that is a Sentinel" in await refusal_of(f"redis://{sentinel.address}")


async def test_a_cluster_is_refused_by_name(tmp_path):
    bus = free_address().partition(":")[2]
    with TcpRedis(tmp_path, "cluster-enabled yes", f"cluster-port {bus}") as server:
        assert "cluster mode" in await refusal_of(server.url)
        server.client.execute_command("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
        assert "cluster mode" in await refusal_of(server.url)


@pytest.mark.parametrize(
    "url",
    [
        "redis://:Zk9q/T3x=@localhost:1",
        "redis://:4711/Zk9q@localhost:1",
        "redis://:4711#Zk9q@localhost:1",
        "redis://:4711?Zk9q=x@localhost:1",
        "redis+sentinel://:Zk9q@localhost:1",
        "redis+sentinel://:Zk9q/T3x@localhost:1/store",
    ],
)
async def test_a_bad_url_is_refused_without_its_password(url):
    words = await refusal_of(url)
    assert "percent-encoded" in words and "Zk9q" not in words and "4711" not in words


async def test_at_maxmemory_pipelines_can_be_deleted_and_other_writes_say_why(site, redis_url):
    ended = await site.client.create_pipeline(job_config(id="ended"))
    await site.client.stop_pipeline(ended.id)
    await site.client.wait(ended.id)
    site.driver.seconds_for = lambda trial: None
    running = await site.client.create_pipeline(job_config(id="running"))
    await site.until_held()
    redis.Redis.from_url(redis_url).config_set("maxmemory", 1)

    async with open_store(redis_url) as store:
        await store.replicas.announce([Replica(service="console", name="new")])
        assert await store.replicas.service_token()
        with pytest.raises(StoreError, match="reached its maxmemory; delete pipelines"):
            await stored_pipeline(store)
    await site.client.delete_pipeline(ended.id)
    await site.client.delete_pipeline(running.id, force=True)
    assert await listed(site.client.pipelines()) == []
