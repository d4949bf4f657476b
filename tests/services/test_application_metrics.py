import asyncio
import base64
import json
import shutil
import signal
import socket
import subprocess
from types import SimpleNamespace

import aiohttp
import prometheus_client
import pytest
from aiohttp import web
from pytest import approx

from groningen.config.syntax.selectors import parse_selector
from groningen.errors import MeasurementError
from groningen.services.executor.server.metrics import readings as readings_module
from groningen.services.executor.server.metrics import scraper
from groningen.services.executor.server.metrics.readings import Readings
from groningen.v1.config_pb2 import ServerConfig
from tests.support.waiting import eventually


class Subject:
    """Serves a metrics page that the test writes, and any status."""

    def __init__(self, http):
        self.http = http
        self.page = ""
        self.url = ""
        self.authorization = None
        self.request_count = 0
        self.error_count = 0
        self.commands = []
        self.printed = ""

    async def answer(self, request):
        self.request_count += 1
        self.authorization = request.headers.get("Authorization")
        what = request.match_info["what"]
        if what == "metrics":
            return web.Response(status=503) if self.page is None else web.Response(text=self.page)
        if what == "seldom":
            self.error_count += 10
            return web.Response(text=f'calls_total{{code="500"}} {self.error_count}\n')
        if what == "hang-up":
            request.transport.close()
        return web.Response(status=int(what) if what.isdigit() else 404)

    async def run_command(self, command):
        self.commands.append(list(command))
        if self.printed is None:
            await asyncio.Event().wait()
        return self.printed

    def readings(self, metrics=None, **fields):
        """A metric is a selector, or its fields."""
        listed = [
            {"name": name} | ({"series": source} if isinstance(source, str) else source)
            for name, source in (metrics or {}).items()
        ]
        server = ServerConfig(metrics=listed, **{"metrics_url": f"{self.url}/metrics"} | fields)
        return Readings(server, self.http, self.run_command)


@pytest.fixture
async def subject():
    async with aiohttp.ClientSession() as http:
        subject = Subject(http)
        application = web.Application()
        application.router.add_get("/{what:.*}", subject.answer)
        runner = web.AppRunner(application, access_log=None)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        subject.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        yield subject
        await runner.cleanup()


@pytest.fixture
def clock(monkeypatch):
    """Moves only when told to, so that rates are exact."""
    clock = SimpleNamespace(now=0.0)
    for module in (readings_module, scraper):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(scraper, "_RETRY_PAUSES_SECONDS", (0, 0))
    return clock


@pytest.fixture
def measure(subject, clock):
    """Over pages that are 10 s apart."""

    async def over(metrics, first, *pages, load=None, **fields):
        readings = subject.readings(metrics, **fields)
        subject.page = first
        await readings.begin()
        for count, page in enumerate(pages or [first], start=1):
            subject.page, clock.now = page, clock.now + 10
            if count < len(pages):
                await readings.poll([])
        return await readings.finish(load)

    return over


def released_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def installed(tool):
    if path := shutil.which(tool):
        return path
    from tests.conftest import unavailable

    return unavailable(tool)


def buckets(*counts, labels=""):
    bounds = zip(("0.1", "0.5", "+Inf"), counts, strict=True)
    return "".join(f'took_bucket{{{labels}le="{le}",}} {count}\n' for le, count in bounds)


@pytest.mark.parametrize(
    ("selector", "matches"),
    [
        ("a:b", True),
        ('a { code = "500" , }', True),
        ('a{code=~"5"}', False),
        ('a{code=~"4..|5..",code!="501"}', True),
        ("a{code!~'5..'}", False),
        ('a{code="5.."}', False),
        ('a{absent=""}', True),
        (r'a{code=~"\\d+",code=~`\d+`,path="\"{\x41},\n"}', True),
    ],
)
def test_selectors(selector, matches):
    assert parse_selector(selector).matches({"code": "500", "path": '"{A},\n'}) == matches


@pytest.mark.parametrize(
    ("selector", "words"),
    [
        ("", "isn't a series name"),
        ("rate(a[1m])", "isn't a series name"),
        ("a{code=500}", "a quoted value"),
        ('a{b="1" c="2"}', "commas"),
        ('a{b=~"("}', "regular expression for b"),
        (r'a{b=~"\d"}', "isn't an escape"),
    ],
)
def test_wrong_selectors(selector, words):
    with pytest.raises(ValueError, match=words):
        parse_selector(selector)


async def test_a_client_library_page(measure):
    registry = prometheus_client.CollectorRegistry()
    requests = prometheus_client.Counter("requests", "", ["code"], registry=registry)
    took = prometheus_client.Histogram("took", "", buckets=[0.1, 0.5], registry=registry)
    took.observe(60)
    before = prometheus_client.generate_latest(registry).decode()
    requests.labels("200").inc(75)
    requests.labels("503").inc(25)
    for seconds in [0.05] * 90 + [0.2] * 10:
        took.observe(seconds)
    metrics = {
        "latency": "took",
        "request_rate": "requests",
        "error_rate": 'requests_total{code=~"5.."}',
        "median": {"series": "took_bucket", "quantile": 0.45, "scale": 1000},
        "busy": "took_sum",
    }
    found = await measure(metrics, before, prometheus_client.generate_latest(registry).decode())
    rates = {"request_rate": 10, "error_rate": 2.5, "error_share": 0.25}
    assert found == approx(rates | {"latency": 0.46, "median": 50, "busy": 0.65})


@pytest.mark.parametrize(
    ("selector", "pages", "value"),
    [
        ("n_total", ["n_total 100", "n_total 130", "n_total 10"], 2),
        ("n_total", ["n_total 100", "n_total NaN", "n_total 120"], 1),
        ("n_count", ['n_count{a="1"} 5', 'n_count{a="1"} 15', 'n_count{a="2"} 30'], 2),
        ("n", ["# TYPE n counter\nn 1.0E1 17", "# TYPE n counter\nn 4.0E1 18"], 3),
        ("n_count", ["# TYPE n_count gauge\nn_count 7"], 7),
        ("n", ["n 1", 'n{a="} 1"} 4\r\nn{a="2"} 5\r\nn_created 99', "n NaN"], 9),
        ("n_max", ['n_max{a="1"} 4\nn_max{a="2"} 5'], 5),
        ('n{quantile="0.99"}', ['n{a="1",quantile="0.99"} 4\nn{a="2",quantile="0.99"} 5'], 5),
        ("n", ['# TYPE n summary\nn{quantile="0.99"} 4\nn{quantile="0.999"} 5'], 4),
        ("took", [buckets(0, 0, 0), buckets(1, 1, 50)], 0.5),
        ("took", [buckets(10, 500, 500), buckets(100, 100, 100)], 0.099),
        ("took", ["", buckets(90, 90, 90, labels='a="1",') + buckets(0, 10, 10)], 0.46),
        ('took_bucket{le="0.1"}', [buckets(0, 0, 0), buckets(20, 50, 50)], 2),
    ],
    ids=[
        *("reset", "NaN", "come and go", "counter without _total", "gauge named _count"),
        *("gauges", "maxima", "quantiles", "summary", "+Inf", "restart", "summed", "one bucket"),
    ],
)
async def test_series(measure, selector, pages, value):
    assert await measure({"mine": selector}, *pages) == {"mine": approx(value)}


MICROMETER = """# TYPE http_seconds summary
http_seconds_count{status="200",} 5.0
http_seconds_sum{status="200",} 0.5
# TYPE http_seconds_max gauge
http_seconds_max{status="200",} 0.2
"""


@pytest.mark.parametrize(
    ("name", "selector", "words"),
    [
        ("latency", "http_seconds", "Micrometer prints buckets only when"),
        ("error_rate", "http_second_count", "did you mean http_seconds_count?"),
        ("request_rate", 'http_seconds_count{status="20"}', 'the page has {status="200"}'),
    ],
)
async def test_a_missing_series_is_explained(measure, name, selector, words):
    with pytest.raises(MeasurementError, match=f"can't measure {name}: ") as raised:
        await measure({name: selector}, MICROMETER)
    assert words in str(raised.value)


async def test_errors_that_never_happened_are_zero(measure):
    metrics = {"request_rate": "http_seconds", "error_rate": 'http_seconds_count{status="500"}'}
    found = await measure(metrics, MICROMETER, MICROMETER.replace("5.0", "25.0"))
    assert found == {"request_rate": 2, "error_rate": 0, "error_share": 0}


@pytest.mark.parametrize("page", [buckets(3, 4, 4), "# TYPE took histogram\n"])
async def test_an_idle_server_has_no_latency(measure, page):
    assert await measure({"latency": "took"}, page) == {"request_rate": 0}


async def test_a_server_that_answered_its_load_is_not_idle(measure):
    with pytest.raises(MeasurementError, match="latency: took had no observations"):
        await measure({"latency": "took"}, buckets(3, 4, 4), load='{"request_rate": 5}')


@pytest.mark.parametrize(
    ("page", "words"),
    [
        (None, "status 503"),
        ("<html>", "isn't in Prometheus's text format"),
        ("up 1\nn{a=1} 1", "has the line 'n{a=1} 1'"),
        ("#" * (17 << 20), "more than 16 MB"),
    ],
    ids=range(4),
)
async def test_an_unreadable_page_fails_without_showing_credentials(subject, clock, page, words):
    subject.page = page
    url = subject.url.replace("//", "//me:s%40cret@") + "/metrics?key=cret"
    with pytest.raises(MeasurementError) as raised:
        await subject.readings({"mine": "n"}, metrics_url=url).begin()
    assert words in str(raised.value)
    assert "cret" not in str(raised.value)
    assert subject.authorization == "Basic " + base64.b64encode(b"me:s@cret").decode()
    assert subject.request_count == 3


@pytest.mark.parametrize(("suffix", "words"), [("", "refused"), ("x", "isn't a valid")])
async def test_an_unreachable_page_fails_without_showing_credentials(subject, clock, suffix, words):
    url = f"http://me:secret@127.0.0.1:{released_port()}{suffix}/"
    with pytest.raises(MeasurementError, match=words) as raised:
        await subject.readings({"mine": "n"}, metrics_url=url).begin()
    assert "secret" not in str(raised.value)


async def test_polls_give_steps_and_begin_starts_afresh(subject, clock):
    metrics = {"request_rate": "n_total", "error_rate": 'n_total{bad="1"}', "typo": "m"}
    readings = subject.readings(metrics, metrics_command=["unneeded"])

    async def poll(page, *wanted):
        subject.page, clock.now = page, clock.now + 10
        return await readings.poll(wanted)

    await readings.begin()
    assert await poll("n_total 100", "request_rate", "typo") == {"request_rate": 10}
    assert await poll('n_total 130\nn_total{bad="1"} 10', "error_share") == {"error_share": 0.25}
    assert await poll(None, "request_rate") == {}
    assert await poll("n_total 150", "request_rate") == {"request_rate": 1}
    subject.page = "n_total 1000"
    await readings.begin()
    assert await poll("n_total 1020", "request_rate") == {"request_rate": 2}
    assert subject.commands == []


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
    monkeypatch.setattr(readings_module, "_POLL_TIMEOUT_SECONDS", 0.01)
    readings = subject.readings(metrics_command=["stats", "{seconds}"])
    await readings.begin()
    subject.printed = '{"error_share": 0.5}'
    assert await readings.poll(["error_share"]) == {"error_share": 0.5}
    subject.printed = None
    assert await readings.poll(["error_share"]) == {}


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
    assert await ranged.finish(None, least_query_seconds=300) == {"mine": 300}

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
    monkeypatch.setattr(readings_module, "_POLL_RANGE_SECONDS", 1)
    errors = 'sum(rate(calls_total{code="500"}[{seconds}s]))'
    await eventually(lambda: querying(mine="sum(rate(calls_total[1m]))").poll(["mine"]))
    for query in (errors, f"{errors} or vector(0)"):
        seldom = querying(error_rate=query)
        clock.now += 1
        assert await seldom.poll(["error_rate"]) == {}
        assert not seldom.trouble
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
    assert "fewer than two" in blind.trouble


async def test_a_server_that_is_no_prometheus(subject):
    readings = subject.readings({"mine": {"query": "1"}}, prometheus_url=subject.url)
    with pytest.raises(MeasurementError, match=r"doesn't answer as Prometheus does \(status 404"):
        await readings.finish(None)
