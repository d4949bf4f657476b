"""Sentinel failovers at a random moment of a pipeline on real JVMs, each under the chaos audit.

python -m benchmarks.redis_failover [--count 10] [--how kill|freeze|switch] [--seed 1]

Every second round has two replicas. "switch" is SENTINEL FAILOVER, with a healthy primary.
"""

import argparse
import asyncio
import random
import sys
import tempfile
from pathlib import Path

from benchmarks.chaos import job_command
from groningen.client import AsyncClient
from groningen.v1.pipeline_pb2 import EVENT_KIND_TRIAL_JUDGED
from tests.support.audit import Report, audit
from tests.support.chaos import job_config
from tests.support.processes import Servers
from tests.support.replicated import Replicated
from tests.support.site import ADMIN_TOKEN


async def one_round(folder, command, how, replica_count, rng, report):
    folder.mkdir()
    with Replicated(folder, replica_count) as redis:
        url = redis.start_sentinel(down_milliseconds=2000)
        with Servers(folder, url, {"GRONINGEN_TOKEN": ADMIN_TOKEN}) as servers:
            process = servers.start("", "--port", 0, "--driver", "command", "--folder", folder)
            async with AsyncClient(servers.address(process), ADMIN_TOKEN, None, 300) as client:
                pipeline = await client.create_pipeline(job_config(folder / "job", command))
                auditing = asyncio.create_task(audit(client, pipeline.id, report))
                number = rng.randint(2, 10)
                async for event in client.events(pipeline.id):
                    if event.kind == EVENT_KIND_TRIAL_JUDGED and event.trial_number >= number:
                        break
                # Half of them come amid the writes that follow a judgement.
                await asyncio.sleep(rng.choice([0, rng.uniform(0, 1)]))
                report.begin_fault("redis", how)
                redis.fail_over(how)
                await auditing
        report.note(folder.name, {"there was no failover": not redis.has_failed_over()})
    report.note_tracebacks(folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=10)
    parser.add_argument("--how", choices=["kill", "freeze", "switch"], default="kill")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a new folder for the services' logs")
    options = parser.parse_args()
    report, rng = Report(), random.Random(options.seed)
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).absolute()
        command = job_command(folder)
        for n in range(options.count):
            asyncio.run(one_round(folder / str(n), command, options.how, 1 + n % 2, rng, report))
    print(report)
    return bool(report.problems)


if __name__ == "__main__":
    sys.exit(main())
