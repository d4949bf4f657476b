"""Times extractors, through gRPC and into Redis, beside `groningen gclog --json`.

    python -m benchmarks.extractor_speed [--megabytes 300] [--rounds 3]

The executor's own shipping code sends the log. It, the extractors and a Redis that syncs every
write all share this host. Exits with 1 if one extractor has under a third of the command's rate.
"""

import argparse
import asyncio
import contextlib
import itertools
import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.gclog_long_log import RECORDED_LOGS, write_long_log
from benchmarks.gclog_speed import DEFAULT_LOGS, gclog
from groningen.rpc.peers import Peers
from groningen.services.executor.shipping import Shipment
from groningen.state_folder import lock_state_folder
from groningen.store import embedded_redis, open_store
from tests.support.processes import Servers
from tests.support.records import planned_trial

MIN_SHARE = 1 / 3
_run_numbers = itertools.count(1)


async def ship(peers, trial, log, stream_count):
    """Send that many copies of the log at once. Return the seconds taken and one's pause count."""
    started = time.perf_counter()
    shipments = [Shipment(peers, trial, next(_run_numbers), log) for _ in range(stream_count)]
    summaries = await asyncio.gather(*(each.finish() for each in shipments))
    return time.perf_counter() - started, summaries[0].pause_count


async def measure(recorded, folder, megabytes, rounds):
    log = folder / "long.log"
    write_long_log(recorded, log, megabytes * 10**6)
    os.sync()
    async with contextlib.AsyncExitStack() as stack:
        url = await stack.enter_async_context(
            embedded_redis(stack.enter_context(lock_state_folder(folder / "state")))
        )
        store = await stack.enter_async_context(open_store(url))
        peers = Peers(store, await store.replicas.service_token())
        stack.push_async_callback(peers.close)
        servers = stack.enter_context(Servers(folder, url))
        trial = await planned_trial(store)

        async def median_seconds(stream_count):
            timings = [await ship(peers, trial, log, stream_count) for _ in range(rounds)]
            return statistics.median(seconds for seconds, _ in timings) / stream_count

        servers.address(servers.start("extractor"))
        command, alone = [], []
        for _ in range(rounds):
            read = gclog(log)
            command.append(read.seconds)
            seconds, pause_count = await ship(peers, trial, log, 1)
            assert pause_count == json.loads(read.output)["pause_count"]
            alone.append(seconds)
        shared = await median_seconds(2)
        servers.address(servers.start("extractor"))
        paired = await median_seconds(2)

    share = statistics.median(command) / statistics.median(alone)
    print(
        f"{recorded.name}: gclog {megabytes / statistics.median(command):.0f} MB/s\n"
        f"  one extractor, one log: {megabytes / statistics.median(alone):.0f} MB/s, "
        f"{share:.2f} of that (at least {MIN_SHARE:.2f})\n"
        f"  two logs at once: {megabytes / shared:.0f} MB/s with one extractor, "
        f"{megabytes / paired:.0f} MB/s with two ({shared / paired - 1:+.0%})"
    )
    return share >= MIN_SHARE


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=300)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    met = []
    for name in DEFAULT_LOGS:
        with tempfile.TemporaryDirectory() as folder:
            arguments = (RECORDED_LOGS / name, Path(folder), options.megabytes, options.rounds)
            met.append(asyncio.run(measure(*arguments)))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
