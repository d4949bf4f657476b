"""The built-in load. A busy host can only add to a latency, so only lower bounds are asserted."""

import asyncio
import json

import psutil
import pytest
from aiohttp import web

from groningen.config.checks.pipeline import check_config
from groningen.config.defaults import with_defaults
from groningen.config.syntax.placeholders import for_subject
from groningen.config.traces import with_input
from groningen.errors import ConfigError, InputError, MeasurementError
from groningen.masking import records
from groningen.masking.restoring import with_secrets
from groningen.services.executor.programs import Permission
from groningen.services.executor.server.fixed_rate.plans import plan_for
from groningen.services.executor.server.fixed_rate.tally import SECTION, Tally
from groningen.services.executor.server.load import Load
from groningen.services.executor.server.metrics.load_output import read_load_output
from groningen.v1.config_pb2 import LoadConfig, PipelineConfig, Readiness, ServerConfig
from tests.support.waiting import eventually

URL = "http://localhost:{port}/orders"
REQUESTS = """\
# The shop's usual mix.
GET /orders?page=2
/missing

### A new order
POST /orders HTTP/1.1
X-Shop: {env:SHOP_WORD}

{"city": "Malmö",

 "count": 2}

###
DELETE /orders/1
"""


@pytest.fixture
async def start_load(tmp_path):
    """Return a function that serves a handler, and starts a load on it."""
    runners, loads = [], []

    async def start(handler, seconds, *, is_cold=False, **settings):
        runners.append(runner := web.ServerRunner(web.Server(handler), shutdown_timeout=0.01))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        url = f"http://127.0.0.1:{runner.addresses[0][1]}/"
        loads.append(load := Load(ServerConfig(load={"url": url} | settings), str(tmp_path)))
        await load.start(seconds, is_cold=is_cold)
        return load

    yield start
    for load in loads:
        await load.stop()
    for runner in runners:
        await runner.cleanup()


async def report_of(load):
    await load.wait(60)
    return json.loads((await load.finish())[0])


def config_of(**load):
    command = {"args": ["java", "Shop"], "working_directory": "/"}
    return PipelineConfig(command=command, server={"load": {"url": URL, "rate": 10} | load})


async def test_a_stall_delays_every_request_that_is_due_during_it(start_load):
    arrived, stall = [], asyncio.Barrier(100)

    async def answer_only_when_all_have_come(request):
        arrived.append(request)
        await stall.wait()
        return web.Response()

    report = await report_of(await start_load(answer_only_when_all_have_come, 0.5, rate=200))
    assert (len(arrived), report["error_share"]) == (100, 0)
    # Request N waited at least until request 100 was due.
    assert report["latency"] >= 98 / 200
    assert report[SECTION]["latency_seconds"]["50"] >= 49 / 200


async def test_a_file_of_requests_is_sent_in_turn_across_a_pause(start_load, tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_WORD", "sw0rdfish")
    (file := tmp_path / "shop.http").write_text(REQUESTS)
    seen, open_requests = [], set()

    async def answer(request):
        open_requests.add(id(request))
        headers = (request.headers.get(each) for each in ("X-Shop", "Content-Type"))
        seen.append((request.method, request.path_qs, *headers, await request.text()))
        await asyncio.sleep(0.05)
        open_requests.remove(id(request))
        return web.Response(status=404 if request.path == "/missing" else 200, text="12345")

    async def has_begun():
        return seen

    load = await start_load(answer, 0.8, rate=50, requests_file=str(file), headers=["X-Shop: all"])
    commands = [each.cmdline() for each in psutil.Process().children(recursive=True)]
    assert "127.0.0.1" not in str([each for each in commands if "fixed_rate" in str(each)])
    await eventually(has_begun)
    await load.pause()
    assert not open_requests
    count = len(seen)
    await load.wait(0.9)
    assert len(seen) == count
    await load.resume()
    report = await report_of(load)
    assert len(seen) == 40
    assert set(seen) == {
        ("GET", "/orders?page=2", "all", None, ""),
        ("GET", "/missing", "all", None, ""),
        ("POST", "/orders", "sw0rdfish", "application/json", '{"city": "Malmö",\n\n "count": 2}'),
        ("DELETE", "/orders/1", "all", None, ""),
    }
    statuses = {"200": 30, "404": 10}
    assert report["replies"] == {"count": 40, "mean_bytes": 5, "status_counts": statuses}
    assert (report["error_share"], report[SECTION]["seconds"]) == (0.25, 0.8)


async def test_a_dropped_request_is_an_error_and_is_not_sent_again(start_load):
    arrived = []

    async def drop_every_fifth(request):
        arrived.append(request)
        if len(arrived) % 5 == 0:
            request.transport.close()
        return web.Response()

    report = await report_of(await start_load(drop_every_fifth, 0.4, rate=50))
    assert (len(arrived), report["error_share"]) == (20, 0.2)


async def test_a_cold_server_gets_no_backlog_and_unanswered_requests_are_errors(start_load):
    async def never_answer(request):
        await asyncio.Event().wait()

    load = await start_load(never_answer, 0.1, is_cold=True, rate=500, timeout={"seconds": 1})
    report = await report_of(load)
    assert (report["latency"], report["error_share"], report["request_rate"]) == (1, 1, 0)
    assert report[SECTION]["unanswered_count"] < 50


def read_tally(latency_at, lateness_at=lambda due: 0.0, slice_count=1):
    """Return what is read from slices of 10 s at 100 a second. A latency of None is a timeout."""
    tally = Tally(100, 10)
    for number in range(slice_count):
        for due in (each / 100 for each in range(1000)):
            request = tally.add_request(lateness_at(due))
            if (latency := latency_at(due)) is None:
                tally.add_timeout()
            else:
                tally.add_reply(request, latency, 200, 10)
        tally.end_slice(10 * (number + 1))
    return read_load_output(json.dumps(tally.report()))


@pytest.mark.parametrize("slice_count", [1, 3])
def test_a_server_that_falls_behind_is_told_from_one_that_pauses(slice_count):
    paused = read_tally(lambda due: 10 - due if due >= 8 else 0.002, slice_count=slice_count)
    assert not paused.replies.HasField("kept_rate")
    assert paused.values["latency"] == pytest.approx(1.9)
    assert paused.values["request_rate"] == 100
    slow = read_tally(lambda due: due * 100 / 80 - due, slice_count=slice_count)
    assert slow.replies.kept_rate == slow.values["request_rate"] == pytest.approx(80, rel=0.01)
    assert not read_tally(lambda due: 2.0, slice_count=slice_count).replies.HasField("kept_rate")
    # It answers some connections at once, while the others wait to be accepted.
    unfair = read_tally(lambda due: 9.9 if round(due * 100) % 2 else 0.002, slice_count=slice_count)
    assert unfair.replies.kept_rate == pytest.approx(50, rel=0.02)
    silent = read_tally(lambda due: None if due % 1 >= 0.5 else 0.002, slice_count=slice_count)
    assert silent.replies.kept_rate == pytest.approx(50, rel=0.15)
    assert silent.replies.unanswered_count == 500 * slice_count
    assert (silent.values["latency"], silent.values["error_share"]) == (10, 0.5)


def test_a_sender_that_falls_behind_blames_itself_unless_the_server_is_slower_still():
    with pytest.raises(MeasurementError, match="no fault of the server's"):
        read_tally(lambda due: due / 4 + 0.002, lambda due: due / 4)
    assert read_tally(lambda due: due / 2, lambda due: due / 20).replies.kept_rate < 70


@pytest.mark.parametrize(
    "change", [lambda text: "\ufeff" + text, lambda t: t.replace("\n", "\r\n")]
)
def test_a_file_from_windows_has_the_same_requests(tmp_path, monkeypatch, change):
    monkeypatch.setenv("SHOP_WORD", "sw0rdfish")
    plans = []
    for text in (REQUESTS, change(REQUESTS)):
        (file := tmp_path / "shop.http").write_text(text)
        plans.append(plan_for(LoadConfig(url="http://localhost/", requests_file=str(file)), 1))
    assert plans[0] == plans[1]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"# nothing\n", "has 0 requests"),
        (b"GET /a\nGET http://shop.invalid/hunter2", "line 2: every request goes to the host"),
        (b"GET /a\n\nGET /b hunter2", "line 3: a request begins like"),
        (b"POST /a\nhunter2", "line 2: a header is one line"),
        (b"POST /a\n\nhunter2\n\nGET /b", "line 5: a request that follows a body"),
        (b"@id = hunter2\nGET /a", "line 1: {{variables}}"),
        (b"\nGET /{{hunter2}}", "line 2: {{variables}}"),
        (b"GET /a\nGET /{env:NO_SUCH}", "line 2: the executor has no variable"),
        (b"GET /a\nGET /\xe9", "line 2: it isn't UTF-8"),
    ],
)
def test_a_mistake_in_the_file_is_named_by_its_line_and_not_quoted(tmp_path, data, words):
    (file := tmp_path / "shop.http").write_bytes(data)
    with pytest.raises(InputError) as raised:
        plan_for(LoadConfig(url="http://localhost/", requests_file=str(file)), 1)
    assert words in str(raised.value)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("load", "words"),
    [
        ({"rate": 0}, "needs both a URL"),
        ({"rate": 5001}, "from 1 to 5,000"),
        ({"url": "localhost/orders"}, "begins with http"),
        ({"headers": ["A: b\r\nC: d"]}, "one line"),
        ({"body": "a", "requests_file": "/shop.http"}, "its own methods and bodies"),
        ({"body": "a" * 70_000}, "goes in a file"),
    ],
)
def test_a_load_that_cannot_be_sent_is_refused(load, words):
    with pytest.raises(ConfigError, match=words):
        check_config(with_defaults(config_of(**load)))


def test_a_file_from_an_editor_may_have_local_urls_and_continued_lines(tmp_path):
    (file := tmp_path / "shop.http").write_text(
        "POST http://localhost:8080/orders\n    ?page=2\n    &size=5 HTTP/1.1\n"
        "Content-Type: application/x-www-form-urlencoded\n\na=1\n&b=2\n"
    )
    plan = plan_for(LoadConfig(url="http://127.0.0.1:81/", requests_file=str(file)), 1)
    assert [(each["url"], each["body"]) for each in plan["requests"]] == [
        ("http://127.0.0.1:81/orders?page=2&size=5", "a=1&b=2")
    ]


def test_a_time_budget_that_the_windows_alone_exceed_is_refused_at_once():
    (config := config_of()).budget.max_time.FromSeconds(300)
    with pytest.raises(ConfigError, match="too small for 16 windows of 20 s"):
        check_config(with_defaults(config))


def test_an_executor_reads_the_files_only_from_its_folders(tmp_path):
    (allowed := tmp_path / "allowed").mkdir()
    Permission([allowed]).check_load(config_of(body_file=str(allowed / "body")))
    for field in ("body_file", "requests_file"):
        config = config_of(**{field: str(tmp_path / "other")})
        config.command.working_directory = str(allowed)
        with pytest.raises(InputError, match="other is outside the folders"):
            Permission([allowed]).check(config)


def test_only_a_plain_get_is_its_own_probe_and_placeholders_are_filled_in():
    plain = for_subject(config_of().server, 0, 81)
    assert plain.ready == Readiness(http_url="http://localhost:81/orders")
    posting = for_subject(with_input(config_of(body="{index} {input}"), "big").server, 2, 81)
    assert (posting.ready, posting.load.body) == (Readiness(tcp_address="localhost:81"), "2 big")


def test_headers_and_the_body_are_masked_whatever_their_names():
    shown = ["Accept: text/html", "Authorization: Bearer {env:SHOP_TOKEN}"]
    config = config_of(headers=["X-Shop: hunter2", "X-Api-Key:4711abcd", *shown], body="p=hunter2")
    load = (masked := records.masked(config)).server.load
    assert load.headers == ["X-Shop: ******", "X-Api-Key: ******", *shown]
    assert load.body == "******"
    assert "4711abcd" in records.secrets_of(config)
    assert with_secrets(masked, config) == config
