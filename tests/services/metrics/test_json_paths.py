import pytest

from groningen.errors import MeasurementError
from groningen.services.executor.server.metrics.sources import base


async def test_configured_metrics_override_the_command_which_overrides_the_load(subject, measure):
    subject.printed = '{"request_rate": 50, "latency": 1, "p": {"99": 250}, "bad": 5}'
    found = await measure(
        {"latency": {"json_path": "p.99", "scale": 0.001}, "error_rate": {"json_path": "bad"}},
        "",
        load='{"request_rate": 1, "error_rate": 0, "error_share": 0}',
        metrics_command=["stats", "--last={seconds}s"],
    )
    assert found == {"latency": 0.25, "request_rate": 50, "error_rate": 5, "error_share": 0.1}
    assert subject.commands == [["stats", "--last=10s"]]


async def test_a_json_path_needs_json(measure):
    with pytest.raises(MeasurementError, match="mine: the load command printed no JSON"):
        await measure({"mine": {"json_path": "a"}}, "", load="done")


async def test_a_poll_gives_up_on_a_command_that_hangs(subject, monkeypatch):
    monkeypatch.setattr(base, "POLL_TIMEOUT_SECONDS", 0.01)
    readings = subject.readings(metrics_command=["stats", "{seconds}"])
    await readings.begin()
    subject.printed = '{"error_share": 0.5}'
    assert await readings.poll(["error_share"]) == {"error_share": 0.5}
    subject.printed = None
    assert await readings.poll(["error_share"]) == {}
