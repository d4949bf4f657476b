"""Writes a store with every kind of record, and what the commands answer from it.

python -m tests.contracts.stored     # once for each format
"""

import asyncio
import contextlib
import gzip
import json
import tempfile
from pathlib import Path

from redis.asyncio import Redis

from groningen.store import keys, open_store
from groningen.store.connection import FORMAT_VERSION
from groningen.v1.pipeline_pb2 import PIPELINE_STATE_PAUSED
from groningen.v1.webhook_pb2 import Announcement, Delivery
from tests.contracts.surface import FOLDER
from tests.support.processes import groningen
from tests.support.redis_server import RedisServer
from tests.support.site import ADMIN_TOKEN, PARALLEL, job_config, simulated_site
from tests.support.traced import INPUTS, trace_config, with_recordings
from tests.support.waiting import eventually
from tests.support.watch_bench import watch_config

DELIVERY = Delivery(
    id="msg_1", url="https://hooks.invalid/", announcement=Announcement(pipeline_id="gone")
)
COMMANDS = (
    "pipeline list",
    *(f"pipeline {each} tuned" for each in ("get", "verdict", "generations", "trials")),
    *(f"pipeline {each} tuned" for each in ("candidates", "events")),
    "pipeline gc-events tuned 1",
    *(f"pipeline verdict {each}" for each in ("warmed", "compared", "modelled", "checked")),
    *(f"pipeline get {each}" for each in ("paused", "pruned")),
    "pipeline trials modelled",
    "watch list",
    *(f"watch {each} shop" for each in ("get", "history", "flags")),
)
# They depend on the time of asking.
_PASSING = ("spent_trial_count", "elapsed")


def files_of(version):
    return (FOLDER / f"format-{version}" / name for name in ("store.aof.gz", "answers.json.gz"))


@contextlib.contextmanager
def stored_redis(version):
    log, _ = files_of(version)
    server = RedisServer()
    (server.folder / "appendonly.aof").write_bytes(gzip.decompress(log.read_bytes()))
    with server:
        yield server.url


async def answer(site, command):
    reach = {"GRONINGEN_ADDRESS": site.address, "GRONINGEN_TOKEN": ADMIN_TOKEN}
    result = await asyncio.to_thread(groningen, *command.split(), "--json", cwd="/", env=reach)
    assert result.returncode in (0, 3), f"{command}: {result.stderr}"
    return json.loads(
        result.stdout, object_hook=lambda e: {k: v for k, v in e.items() if k not in _PASSING}
    )


async def _fill(site, url):
    async def run(name, config):
        config.id = name
        return await site.client.wait((await site.client.create_pipeline(config)).id)

    await run("tuned", job_config(budget={"max_trial_count": 40}))
    await site.client.add_warning("tuned", "A warning of the owner's.")
    await run("warmed", job_config(search={"warm_start_pipeline_id": "tuned"}))
    async with open_store(url) as store:
        await store.pipelines.prune(await run("pruned", job_config()))
    picked = job_config(search={"candidates": [{"flags": [PARALLEL]}]})
    await site.client.create_watch(watch_config(pipeline=picked))

    async def has_fired():
        return (await site.client.get_watch("shop")).last_firing.result

    await eventually(has_fired)
    with_recordings(site.driver)
    await run("modelled", trace_config(fit_model=True, repeat_count=1))
    await run("checked", trace_config("slow", inputs=INPUTS[:5], model_pipeline_id="modelled"))
    arms = {
        arm: {"args": ["java", release, "50", "5"]}
        for arm, release in (("before", "old"), ("after", "slow"))
    }
    await run("compared", job_config(comparison=arms | {"block_count": 6}, trace={}, budget=None))
    site.driver.seconds_for = lambda trial: None if trial.number > 5 else 0
    clusters = [{"name": "east", "groups": [{"name": "shop"}]}]
    await site.client.create_pipeline(job_config(id="paused", clusters=clusters))
    await site.until_held()
    await site.client.pause_pipeline("paused")
    site.driver.finish()
    await site.until("paused", lambda pipeline: pipeline.state == PIPELINE_STATE_PAUSED)


async def _compacted_log(server):
    async with Redis.from_url(server.url) as redis:
        await redis.hset(keys.OUTBOX, DELIVERY.id, DELIVERY.SerializeToString())
        await redis.zadd(keys.OUTBOX_TIMES, {DELIVERY.id: 1})
        await redis.delete(keys.SERVICE_TOKEN)
        await redis.config_set("aof-use-rdb-preamble", "no")
        await redis.bgrewriteaof()

        async def is_rewritten():
            return not (await redis.info("persistence"))["aof_rewrite_in_progress"]

        await eventually(is_rewritten)
    (base,) = server.folder.rglob("*.base.aof")
    return base.read_bytes()


async def _write(folder):
    log, answers = files_of(FORMAT_VERSION)
    log.parent.mkdir()
    with RedisServer() as server:
        async with simulated_site(server.url, folder) as site:
            await _fill(site, server.url)
        log.write_bytes(gzip.compress(await _compacted_log(server), mtime=0))
    with stored_redis(FORMAT_VERSION) as url:
        async with simulated_site(url, folder) as site:
            found = {command: await answer(site, command) for command in COMMANDS}
    answers.write_bytes(gzip.compress(json.dumps(found, indent=1).encode(), mtime=0))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(_write(Path(scratch)))
