"""Kills and freezes every service and Redis at random, while real JVMs are being tuned."""

import asyncio
import contextlib
import functools
import random
import shlex

from groningen.client import AsyncClient
from groningen.v1.config_pb2 import PipelineConfig
from tests.support.audit import Report, audit, safe_space
from tests.support.faults import (
    free_address,
    inject_faults,
    redis_part,
    service_part,
    supervise,
    until_ready,
)
from tests.support.processes import Servers, running_in, write_script
from tests.support.redis_server import RedisServer
from tests.support.site import ADMIN_TOKEN


def _parts(servers, redis, folder, consoles):
    service = functools.partial(service_part, servers)
    return {
        "redis": redis_part(redis),
        "executor": service("executor", "--driver", "command", "--folder", folder),
        **{f"console {n}": service("console", "--listen", a) for n, a in enumerate(consoles, 1)},
        **{f"extractor {n}": service("extractor") for n in (1, 2)},
        **{name: service(name) for name in ("hypothesizer", "generator", "validator")},
    }


def job_config(folder, java_command):
    """Return a configuration whose start script records each start in the folder."""
    folder.mkdir()
    script = write_script(folder / "start.sh", f"echo >> starts\nexec {shlex.join(java_command)}")
    return PipelineConfig(
        id=folder.name,
        command={
            "args": [script],
            "working_directory": str(folder),
            "deadline": {"seconds": 300},
            "start_timeout": {"seconds": 300},
        },
        search_space=safe_space(java_command[0]),
        scoring={"goal": "GOAL_FOOTPRINT", "guardrails": [{"metric": "wall_time"}]},
        search={"seed": 1},
        budget={"max_trial_count": 20},
    )


async def _tune_and_check(client, folder, java_command, report):
    pipeline = await client.create_pipeline(job_config(folder, java_command))
    trials = await audit(client, pipeline.id, report)
    checks = {
        "a trial ran twice": len((folder / "starts").read_text()) > len(trials),
        "a JVM is left": running_in(folder),
    }
    report.note(pipeline.id, checks)


async def run_chaos(folder, java_command, seed, fault_count, pause_seconds, long_freeze_share):
    """Keep two pipelines running until all the faults have been injected."""
    report, consoles = Report(), [free_address(), free_address()]
    async with contextlib.AsyncExitStack() as stack:
        redis = stack.enter_context(RedisServer())
        servers = stack.enter_context(Servers(folder, redis.url, {"GRONINGEN_TOKEN": ADMIN_TOKEN}))
        parts = _parts(servers, redis, folder, consoles)
        stack.callback(asyncio.create_task(supervise(parts.values())).cancel)
        await until_ready(parts.values())
        client = await stack.enter_async_context(
            AsyncClient(",".join(consoles), ADMIN_TOKEN, None, 300)
        )

        async def keep_tuning(lane):
            number = 0
            while not (number and tormenting.done()):
                number += 1
                await _tune_and_check(client, folder / f"job-{lane}{number}", java_command, report)

        async with asyncio.TaskGroup() as tasks:
            faults = (random.Random(seed), fault_count, pause_seconds, long_freeze_share)
            tormenting = tasks.create_task(inject_faults(parts, *faults, report))
            for lane in "ab":
                tasks.create_task(keep_tuning(lane))
    report.note_tracebacks(folder)
    return report
