import asyncio
import signal
import subprocess

import pytest
from pytest import approx

from tests.support.metrics_pages import installed, released_port
from tests.support.waiting import eventually


async def measure_load(subject, tool, what):
    """Interrupts the tool once the subject has had some requests."""
    options = {"wrk": ["-t1", "-d60s", "--latency"], "hey": ["-z", "60s"]}[tool]
    process = await asyncio.create_subprocess_exec(
        installed(tool), "-c", "2", *options, f"{subject.url}/{what}", stdout=subprocess.PIPE
    )

    async def is_loaded():
        return subject.request_count > 200

    try:
        await eventually(is_loaded)
    finally:
        process.send_signal(signal.SIGINT)
        output, _ = await process.communicate()
    return await subject.readings().finish(output.decode())


@pytest.mark.parametrize("tool", ["wrk", "hey"])
@pytest.mark.parametrize(("status", "share"), [(200, 0), (500, 1)])
async def test_real_load(subject, tool, status, share):
    found = await measure_load(subject, tool, status)
    assert found["latency"] > 0
    assert found["request_rate"] > 0
    assert found["error_share"] == share
    assert found["error_rate"] == approx(share * found["request_rate"])


@pytest.mark.parametrize("tool", ["wrk", "hey"])
async def test_real_load_that_gets_no_answers(subject, tool):
    found = await measure_load(subject, tool, "hang-up")
    assert found["error_share"] == 1
    assert "latency" not in found


async def test_hey_with_every_connection_refused(subject):
    command = [installed("hey"), "-n", "10", "-c", "2", f"http://127.0.0.1:{released_port()}/"]
    found = await subject.readings().finish(subprocess.check_output(command, text=True))
    assert found["error_share"] == 1
    assert "latency" not in found
