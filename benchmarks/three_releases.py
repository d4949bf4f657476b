"""A watch follows three releases of an H2 job, the third with twice the data.

    python -m benchmarks.three_releases

The console is killed in each watch run, and the webhooks' receiver refuses its first requests.
"""

import asyncio
import sys
import tempfile
import time
from pathlib import Path

from groningen.client import AsyncClient
from groningen.formatting.watches import watch_lines
from groningen.v1 import watch_pb2 as pb
from tests.support.processes import Servers
from tests.support.receiver import SECRET, Receiver
from tests.support.redis_server import RedisServer
from tests.support.site import ADMIN_TOKEN

SCRIPT = """
CREATE TABLE visits AS SELECT X id, MOD(X * 7919, 5000) page, 'visitor ' || X || SPACE(200) agent
    FROM SYSTEM_RANGE(1, {rows});
SELECT page, COUNT(*), MAX(agent) FROM visits GROUP BY page ORDER BY 2 DESC LIMIT {top};
"""
RELEASES = [
    (SCRIPT.format(rows=120_000, top=10), pb.FIRING_RESULT_TUNED),
    (SCRIPT.format(rows=120_000, top=20), pb.FIRING_RESULT_CHECKED),
    (SCRIPT.format(rows=240_000, top=20), pb.FIRING_RESULT_TUNED),
]
H2 = ["java", "-cp", "/usr/share/java/h2.jar", "org.h2.tools.RunScript", "-url", "jdbc:h2:mem:t"]


def watch_config(script, hook):
    return pb.WatchConfig(
        id="visits",
        artifacts=[str(script)],
        poll_interval={"seconds": 1},
        pipeline={
            "command": {
                "args": [*H2, "-script", script.name],
                "working_directory": str(script.parent),
            },
            "scoring": {"goal": "GOAL_FOOTPRINT", "guardrails": [{"metric": "wall_time"}]},
            "budget": {"max_trial_count": 40},
            "webhooks": [{"url": hook}],
        },
    )


async def until(client, holds):
    while not holds(watch := await client.get_watch("visits")):
        await asyncio.sleep(0.5)
    return watch


async def follow(servers, script, receiver):
    async def new_console():
        process = servers.start("console", "--port", 0, "--webhook-host", receiver.host)
        return process, await asyncio.to_thread(servers.address, process)

    allowed = ("--driver", "command", "--folder", script.parent)
    others = servers.start("hypothesizer generator executor extractor validator", *allowed)
    await asyncio.to_thread(servers.address, others)
    (console, address), all_met, due = await new_console(), True, set()
    for number, (text, result) in enumerate(RELEASES, 1):
        started_at = time.monotonic()
        script.write_text(text)
        async with AsyncClient(address, ADMIN_TOKEN) as client:
            if number == 1:
                await client.create_watch(watch_config(script, receiver.url))
            await until(client, lambda w, n=number: w.firing_count == n and w.last_firing.steps)
        await asyncio.sleep(5)
        console.kill()
        console, address = await new_console()
        async with AsyncClient(address, ADMIN_TOKEN) as client:
            watch = await until(client, lambda w: w.last_firing.result)
        trials = sum(each.trial_count for each in watch.last_firing.steps)
        print(*watch_lines(watch), sep="\n")
        print(f"{trials} trials in {time.monotonic() - started_at:.0f} s\n", flush=True)
        if number == 1 or watch.recommendation.flags:
            due.add((watch.release.name, *watch.recommendation.flags))
        all_met &= (watch.firing_count, watch.last_firing.result) == (number, result)
        if number == 1:
            # The first announcement has been refused so far, and is still in the outbox.
            console.kill()
            console, address = await new_console()
            receiver.statuses.clear()
            receiver.requests.clear()
    await asyncio.sleep(5)
    told = [news["recommendation"] for _, _, news in receiver.requests if "recommendation" in news]
    announced = {(each["release_name"], *each["flags"]) for each in told}
    print(f"{len(announced & due)} of {len(due)} recommendations were announced")
    return all_met and due <= announced and all(len(each) == 1 for each in announced - due)


def main():
    environment = {"GRONINGEN_TOKEN": ADMIN_TOKEN, "GRONINGEN_WEBHOOK_SECRET": SECRET}
    with (
        tempfile.TemporaryDirectory() as scratch,
        RedisServer() as redis,
        Receiver() as receiver,
        Servers(Path(scratch), redis.url, environment) as servers,
    ):
        receiver.statuses.extend([503] * 100)
        (jobs := Path(scratch) / "jobs").mkdir()
        return 0 if asyncio.run(follow(servers, jobs / "visits.sql", receiver)) else 1


if __name__ == "__main__":
    sys.exit(main())
