import asyncio
import signal

import grpc
import pytest
import redis

from groningen.gclog import Events
from groningen.host import Hosting, shared_services
from groningen.rpc.channels import bearer, open_channel
from groningen.rpc.peers import Peers
from groningen.rpc.services import EXTRACTOR
from groningen.scoring.live_set import keeps_growing
from groningen.services.executor.shipping import Shipment
from groningen.store import keys
from groningen.v1.extractor_pb2 import ExtractLogRequest
from tests.support.processes import Servers
from tests.support.records import planned_trial, young_pauses
from tests.support.waiting import eventually

HEADER = b"[0.000s][info][gc] Using G1\n"


async def stored_pause_seconds(store, trial):
    chunks = [Events.from_bytes(chunk) async for chunk in store.gc_events.chunks(trial, 1)]
    return Events.concatenate(chunks).duration_seconds.round(6).tolist() if chunks else []


def pause_seconds(count):
    return [(1 + n % 7) / 1000 for n in range(count)]


def stored_extractions(redis_url):
    return redis.Redis.from_url(redis_url).keys(keys.extraction("p", "*"))


@pytest.fixture
async def extract(store, redis_url):
    """Sends (offset, data, last) chunks of trial 1's log."""
    metadata = bearer(await store.replicas.service_token())
    async with (
        shared_services([EXTRACTOR], Hosting(), None, redis_url) as hosted,
        open_channel(hosted.address) as channel,
    ):

        async def send(*chunks, **offsets):
            where = {"pipeline_id": "p", "trial_number": 1, "run_number": 1} | offsets
            requests = [
                ExtractLogRequest(offset_bytes=o, data=d, last=last, **where)
                for o, d, last in chunks
            ]
            return await EXTRACTOR.stub(channel).ExtractLog(iter(requests), metadata=metadata)

        yield send


@pytest.mark.parametrize(("growing_until", "is_leak"), [(60, False), (85, False), (120, True)])
async def test_a_live_set_that_grows_only_until_the_server_is_warm_is_no_leak(
    extract, store, growing_until, is_leak
):
    """The server is ready after 60 s, and its window begins after 100 s."""
    await planned_trial(store)
    lines = [
        f"[{n}.000s][info][gc] GC({n}) Pause {'Full' if n < growing_until else 'Young'} "
        f"(Allocation Failure) 400M->{10 + 2 * min(n, growing_until)}M(512M) 1.000ms\n".encode()
        for n in range(120)
    ]
    halfway, warm = (len(b"".join(lines[:count])) for count in (80, 100))
    whole = (0, b"".join(lines), True)
    assert (await extract(whole)).live_set_growing
    summary = await extract(whole, trend_offset_bytes=halfway, window_offset_bytes=warm)
    assert summary.live_set_growing == keeps_growing([summary, summary]) == is_leak


async def test_extracting_twice_stores_once(extract, store, redis_url):
    trial, log = await planned_trial(store), HEADER + young_pauses(0, 100)
    for cut in (777, 1234):
        summary = await extract((0, log[:cut], False), (cut, log[cut:], True))
        assert summary.pause_count == 100
    assert await stored_pause_seconds(store, trial) == pause_seconds(100)
    assert len(stored_extractions(redis_url)) == 1


@pytest.mark.parametrize(
    ("skip", "last", "message"), [(5, True, "gap"), (0, False, "before the log's last")]
)
async def test_an_incomplete_log_stores_nothing(extract, store, redis_url, skip, last, message):
    await planned_trial(store)
    log = HEADER + young_pauses(0, 20_000)
    with pytest.raises(grpc.aio.AioRpcError, match=message):
        await extract((0, log, False), (len(log) + skip, b"\n", last))
    assert not (await store.trials.get("p", 1)).gc_summaries
    assert stored_extractions(redis_url) == []


async def test_an_extractor_killed_in_mid_stream_loses_and_doubles_nothing(
    store, redis_url, tmp_path
):
    trial, log = await planned_trial(store), tmp_path / "gc.log"
    log.write_bytes(HEADER + young_pauses(0, 50_000))
    peers = Peers(store, await store.replicas.service_token())

    async def has_stored_some():
        return stored_extractions(redis_url)

    with Servers(tmp_path, redis_url) as servers:
        first = servers.start("extractor")
        await asyncio.to_thread(servers.address, first)
        shipment = Shipment(peers, trial, 1, log)
        await eventually(has_stored_some)
        first.send_signal(signal.SIGKILL)
        with log.open("ab") as growing:
            growing.write(young_pauses(50_000, 1_000))
        await asyncio.to_thread(servers.address, servers.start("extractor"))
        summary = await shipment.finish()
    await peers.close()

    assert (summary.pause_count, summary.missing_collection_count) == (51_000, 0)
    assert await stored_pause_seconds(store, trial) == pause_seconds(51_000)
