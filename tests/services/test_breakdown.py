"""Where a real JVM's time and memory go."""

import pytest

from groningen.services.executor.drivers.command.driver import CommandDriver
from groningen.sizes import MIB
from groningen.v1.executor_pb2 import TrialSpec
from tests.support.simulation import make_config
from tests.support.waiting import eventually


@pytest.mark.parametrize(("version", "collector"), [(11, "G1"), (17, "Serial"), (25, "Z")])
async def test_live_data_shows_as_heap(version, collector, java_of, job, tmp_path):
    command = [java_of(version), f"-XX:+Use{collector}GC", "-Xmx200m", *job, "100", "400", "sleep"]
    config = make_config(command={"args": command, "working_directory": str(tmp_path)})
    spec = TrialSpec(config=config, profile={"main": "Job", "unified_logging": True})
    subject = await CommandDriver(tmp_path).start(spec, print)

    async def is_filled():
        parts = subject._parts.breakdown()
        return parts.heap_bytes > 100 * MIB and parts.collect_seconds

    try:
        await eventually(is_filled)
    finally:
        await subject.restore()
    parts = subject.collect().breakdown
    assert parts.heap_bytes <= 200 * MIB
    for size in (parts.code_bytes, parts.stack_bytes, parts.malloc_bytes):
        assert 0 < size < 60 * MIB
    assert parts.class_load_seconds > 0
    assert parts.collect_seconds < parts.cpu_seconds
