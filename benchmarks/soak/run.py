"""Mixed pipelines on separate processes, with random kills and freezes and once a full disk.

python -m benchmarks.soak.run FOLDER [--minutes 60] [--seed 1]

It needs root, to mount a small disk in the new FOLDER. Every service runs twice. One of each and
Redis suffer; the other is spared, so that a leak can show.
"""

import argparse
import asyncio
import contextlib
import itertools
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.soak.gauges import Gauges
from benchmarks.soak.pipelines import JAVA, Mix
from groningen.client import AsyncClient
from groningen.errors import UnavailableError
from groningen.rpc.services import SERVICES
from groningen.v1.pipeline_pb2 import PIPELINE_STATE_FAILED
from tests.support.audit import Report, audit
from tests.support.canaries import Service, Traffic
from tests.support.disk import keep_full, mounted_disk
from tests.support.excuses import FULL_DISK
from tests.support.faults import (
    free_address,
    inject_faults,
    redis_part,
    service_part,
    supervise,
    until_ready,
)
from tests.support.processes import Servers, running_in
from tests.support.redis_server import RedisServer
from tests.support.site import ADMIN_TOKEN, listed

SOURCES = [Path(f"tests/support/{name}.java") for name in ("Job", "Server", "Shop")]
# Ended pipelines are pruned after this long, and deleted after twice as long.
KEPT_SECONDS = 180
FULL_SECONDS = 60
# With no room, a new pipeline is rightly refused.
_DISK_HAS_ROOM = asyncio.Lock()


def services(servers, disk, console, state):
    drivers = ["--driver", "command", "--driver", "managed"]
    load = Path(shutil.which("hey")).parent
    options = {
        "console": ["--listen", console, "--retention", f"{KEPT_SECONDS}s"],
        "executor": [*drivers, "--folder", disk, "--folder", load, "--state", state, "--slots", 3],
    }
    return {name: service_part(servers, name, *options.get(name, [])) for name in SERVICES}


async def keep_creating(client, kinds, end, report, left_behind):
    for number, kind in enumerate(itertools.cycle(kinds)):
        config = kind()
        config.id = f"{kind.__name__}-{number}"
        async with _DISK_HAS_ROOM:
            pipeline = await client.create_pipeline(config)
        await audit(client, pipeline.id, report)
        if (await client.get_pipeline(pipeline.id)).state == PIPELINE_STATE_FAILED:
            # It would hold its subjects, which the next one needs.
            await client.stop_pipeline(pipeline.id)
            await client.wait(pipeline.id)
        report.note(pipeline.id, await asyncio.to_thread(left_behind))
        print(f"{time.strftime('%X')} {pipeline.id}", *report.problems, file=sys.stderr)
        if time.monotonic() > end:
            return


async def keep_deleting(client):
    while True:
        await asyncio.sleep(20)
        with contextlib.suppress(UnavailableError):
            for each in await listed(client.pipelines()):
                age = time.time() - each.end_time.seconds
                if each.HasField("end_time") and age > 2 * KEPT_SECONDS:
                    await client.delete_pipeline(each.id)


async def keep_tormenting(parts, disk, seed, seconds, report):
    rng = random.Random(seed)
    for is_second_half in (False, True):
        if is_second_half:
            print(f"{time.strftime('%X')} the disk is full", file=sys.stderr)
            async with _DISK_HAS_ROOM:
                fault = report.begin_fault("disk", FULL_DISK)
                await keep_full(disk, FULL_SECONDS)
                fault.end = time.time()
        end = time.monotonic() + (seconds - FULL_SECONDS) / 2
        while time.monotonic() < end:
            await inject_faults(parts, rng, len(parts), 12, 0.08, report)


async def soak(folder, seconds, seed):
    report, consoles = Report(), [free_address(), free_address()]
    async with contextlib.AsyncExitStack() as stack:
        disk = stack.enter_context(mounted_disk(folder / "disk", "1g"))
        work, shop, scratch = (disk / name for name in ("work", "shop", "tmp"))
        for each in (work, shop, scratch):
            each.mkdir()
        subprocess.run(["javac", "-nowarn", "-d", work, *SOURCES], check=True)
        service = stack.enter_context(Service(shop, 3, JAVA, ["-cp", str(work), "Server"]))
        traffic = stack.enter_context(Traffic(service, 0.02))
        redis = stack.enter_context(RedisServer(disk))
        environment = {"GRONINGEN_TOKEN": ADMIN_TOKEN, "TMPDIR": str(scratch)}
        servers = stack.enter_context(Servers(folder, redis.url, environment))
        states = [disk / "spared", disk / "victim"]
        spared, victims = (services(servers, disk, *e) for e in zip(consoles, states, strict=True))
        victims["redis"] = redis_part(redis)
        parts = [*spared.values(), *victims.values()]
        first_ids = [each.process.pid for each in spared.values()]
        stack.callback(asyncio.create_task(supervise(parts)).cancel)
        await until_ready(parts)
        report.spared_executors.add((states[0] / "groningen.id").read_text())
        client = await stack.enter_async_context(
            AsyncClient(",".join(consoles), ADMIN_TOKEN, None, 300)
        )
        folders = {
            "executors' files": states,
            "canaries' files": [service.settings],
            "temporary files": [scratch],
        }
        gauges, mix = Gauges(spared, redis.url, folders), Mix(work, service)
        watch = await client.create_watch(mix.watch())
        chores = [asyncio.create_task(e) for e in (gauges.keep_reading(), keep_deleting(client))]
        end = time.monotonic() + seconds

        def unrestored():
            return {"a canary is left on our flags": not service.is_restored()}

        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(keep_tormenting(victims, disk, seed, seconds, report))
            commands = [mix.job, mix.server, mix.comparison, mix.trace]
            tasks.create_task(keep_creating(client, commands, end, report, dict))
            tasks.create_task(keep_creating(client, [mix.canaries], end, report, unrestored))
        for each in chores:
            report.note("the soak", {"a chore of its own failed": not each.cancel()})
        runs = await listed(client.firings(watch.id))
        print(gauges.table(), *(f"Watch run {e.number}: {e.reason}" for e in runs), sep="\n")
        await client.delete_watch(watch.id)
        for each in await listed(client.pipelines()):
            await client.delete_pipeline(each.id, force=True)
        checks = {
            "a JVM is left": running_in(work),
            "a spared service ended": first_ids != [e.process.pid for e in spared.values()],
            "no canary served at some time": traffic.min_serving < 1,
        }
        report.note("at the end", checks)
        print("Keys left:", *sorted(gauges.keys()))
    report.note_tracebacks(folder)
    return report


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new one, for the disk and the services' logs")
    parser.add_argument("--minutes", type=int, default=60)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    options.folder.mkdir()
    report = asyncio.run(soak(options.folder.absolute(), options.minutes * 60, options.seed))
    print(report)
    return bool(report.problems)


if __name__ == "__main__":
    sys.exit(main())
