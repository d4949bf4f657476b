import json
import subprocess

import pytest

from groningen.errors import MeasurementError
from groningen.services.executor.server.metrics.sources import query as query_source
from tests.support.metrics_pages import buckets, installed, released_port
from tests.support.waiting import eventually


@pytest.fixture
def prometheus_url(subject, tmp_path):
    target = {"job_name": "subject", "static_configs": [{"targets": [subject.url[7:]]}]}
    seldom = target | {"job_name": "seldom", "scrape_interval": "2s", "metrics_path": "/seldom"}
    config = {"global": {"scrape_interval": "100ms"}, "scrape_configs": [target, seldom]}
    (tmp_path / "prometheus.yml").write_text(json.dumps(config))
    address = f"127.0.0.1:{released_port()}"
    command = [
        installed("prometheus"),
        f"--config.file={tmp_path}/prometheus.yml",
        f"--storage.tsdb.path={tmp_path}/data",
        f"--web.listen-address={address}",
        "--log.level=error",
    ]
    with subprocess.Popen(command) as process:
        yield f"http://{address}/"
        process.kill()


# One test, since Prometheus takes 5 s to begin scraping.
@pytest.mark.slow
async def test_real_prometheus(subject, clock, prometheus_url, monkeypatch):
    subject.page = 'queue{a="1"} 3\nqueue{a="2"} 4\n' + buckets(1, 2, 2)

    def querying(**queries):
        metrics = {name: {"query": query} for name, query in queries.items()}
        return subject.readings(metrics, prometheus_url=prometheus_url)

    scraped = querying(mine="sum(rate(took_bucket[1m]))")
    await eventually(lambda: scraped.poll(["mine"]))

    never = 'sum(rate(took_bucket{job="subject",code=~"5.{2}"}[1m]))'
    found = await querying(mine="sum(queue)", error_rate=never).finish(None)
    assert found == {"mine": 7, "error_rate": 0}
    unborn = querying(error_rate="sum(rate(errors_total[1m])) or vector(0)")
    assert await unborn.finish(None) == {"error_rate": 0}
    for query in ("errors_total", "rate(errors_total[1m])", never.replace("subject", "other")):
        with pytest.raises(MeasurementError, match=r"error_rate: .*gives no value"):
            await querying(error_rate=query).finish(None)

    ranged = querying(mine="{seconds}")
    await ranged.begin()
    for clock.now, seconds in [(0.1, 1), (30, 30), (88, 60), (90, 60), (200, 110)]:
        assert await ranged.poll(["mine"]) == {"mine": seconds}
    assert await ranged.finish(None) == {"mine": 200}
    assert await ranged.finish(None, min_query_seconds=300) == {"mine": 300}

    p99 = "histogram_quantile(0.99, rate(took_bucket[1m]))"
    idle = querying(latency=p99, request_rate="sum(rate(took_bucket[1m]))", error_share="0/0")
    assert await idle.finish(None) == {"request_rate": 0}

    for query, words in {
        p99: "gives NaN",
        "queue": "gives 2 series",
        "absent_name": "gives no value",
        "queue[1m]": "gives a matrix",
        "sum(": "parse error",
        "1/0": "not a finite number",
    }.items():
        wrong = querying(latency=query, request_rate="5")
        assert await wrong.poll(["latency"]) == {}
        with pytest.raises(MeasurementError, match=f"can't measure latency: .*{words}"):
            await wrong.finish(None)

    # A second stands for a poll's usual range, and the scrapes are 2 s apart.
    monkeypatch.setattr(query_source, "_POLL_RANGE_SECONDS", 1)
    errors = 'sum(rate(calls_total{code="500"}[{seconds}s]))'
    await eventually(lambda: querying(mine="sum(rate(calls_total[1m]))").poll(["mine"]))
    for query in (errors, f"{errors} or vector(0)"):
        seldom = querying(error_rate=query)
        clock.now += 1
        assert await seldom.poll(["error_rate"]) == {}
        assert not seldom.problem
        with pytest.raises(MeasurementError, match="fewer than two of Prometheus's scrapes"):
            await seldom.finish(None)
        # The window begins after a warm-up.
        clock.now += 20
        await seldom.begin()
        clock.now += 1
        assert (await seldom.poll(["error_rate"]))["error_rate"] > 0

    blind = querying(error_rate="sum(rate(calls_total[1s]))")
    clock.now += 300
    assert await blind.poll(["error_rate"]) == {}
    assert "fewer than two" in blind.problem


async def test_a_server_that_is_no_prometheus(subject):
    readings = subject.readings({"mine": {"query": "1"}}, prometheus_url=subject.url)
    with pytest.raises(MeasurementError, match=r"doesn't answer as Prometheus does \(status 404"):
        await readings.finish(None)
