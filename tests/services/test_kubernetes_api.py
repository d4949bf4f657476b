"""Failures that a real cluster can't produce on demand, from a fake Kubernetes API."""

import asyncio
import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as StandIn

from groningen.services.executor.drivers.kubernetes.api import ApiError, Cluster
from groningen.services.executor.drivers.kubernetes.pod import Pod
from groningen.services.executor.drivers.kubernetes.pod_log import PodLog
from groningen.services.executor.drivers.kubernetes.usage import ContainerMeter
from groningen.v1.config_pb2 import USAGE_SOURCE_METRICS_API
from tests.support.waiting import eventually

POD = {"metadata": {"name": "a"}, "spec": {}}


class Api:
    """Gives its answers in turn."""

    def __init__(self, kubeconfig):
        self.answers, self.requests, self._kubeconfig = [], [], kubeconfig

    async def answer(self, request):
        self.requests.append(request)
        answer = self.answers.pop(0) if self.answers else web.Response(status=503)
        return web.json_response(answer) if isinstance(answer, dict) else answer

    def write_token(self, token, current="c"):
        document = {
            "current-context": current,
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": {"server": self.url}}],
            "users": [{"name": "u", "user": {"token": token}}],
        }
        self._kubeconfig.write_text(json.dumps(document))


@pytest.fixture
async def api(tmp_path, monkeypatch):
    made, app = Api(tmp_path / "kubeconfig"), web.Application()
    app.router.add_route("*", "/{rest:.*}", made.answer)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
    async with StandIn(app) as server:
        made.url = str(server.make_url("")).rstrip("/")
        made.write_token("first")
        made.cluster = await Cluster.open("")
        yield made
        await made.cluster.close()


def page(items, token=""):
    return {"items": items, "metadata": {"continue": token, "resourceVersion": "7"}}


async def test_a_list_follows_pages_and_begins_anew_when_it_has_expired(api):
    api.answers = [page([1], "a"), web.Response(status=410), page([], "b=="), page([1, 2])]
    assert await api.cluster.items("/pods") == [1, 2]
    assert [each.query.get("continue") for each in api.requests] == [None, "a", None, "b=="]


async def test_a_busy_server_is_asked_again_but_no_sooner_than_it_says(api):
    api.answers = [web.Response(status=429), {}]
    assert await api.cluster.call("GET", "/pods") == {}
    api.answers = [web.Response(status=429, headers={"Retry-After": "60"}), {}]
    with pytest.raises(ApiError, match="429"):
        await api.cluster.call("GET", "/pods", None, 30)


async def test_credentials_that_have_expired_are_loaded_again_for_the_same_context(api):
    api.write_token("second", current="another")
    api.answers = [web.Response(status=401), {}]
    await api.cluster.call("GET", "/pods")
    assert [e.headers["Authorization"] for e in api.requests] == ["Bearer first", "Bearer second"]


async def test_a_watch_that_expires_goes_on_from_a_new_list(api):
    expired = {"type": "ERROR", "object": {"kind": "Status", "code": 410}}
    evicted = POD | {"status": {"reason": "Evicted", "message": "low on memory"}}
    api.answers = [POD, page([POD]), web.Response(text=json.dumps(expired) + "\n"), page([evicted])]
    pod = Pod(api.cluster, "shop", POD, "app")
    await pod.create()
    assert await pod.until(lambda state: "low on memory" in state.loss, 60)
    api.answers = [web.Response(status=404) for _ in range(5)]
    await pod.delete(waits=False)


async def test_lines_that_are_sent_again_or_cut_are_taken_once(api):
    stamps = ("00:00:05.1Z", "00:00:07.2Z", "02:00:07.3+02:00")
    lines = [f"2026-01-01T{stamp} line {n}\n" for n, stamp in enumerate(stamps)]
    api.answers = [
        web.Response(text=lines[0] + lines[1] + lines[2][:-3]),
        web.Response(text=f"failed to watch the file\n{lines[1]}{lines[2]}"),
    ]
    taken = []
    log = PodLog(Pod(api.cluster, "shop", POD, "app"), taken.extend)
    for _ in range(2):
        await log.catch_up()
    assert taken == [b"line 0", b"line 1", b"line 2"]
    assert api.requests[1].query["sinceTime"] == "2026-01-01T00:00:06Z"


async def test_usage_comes_from_the_metrics_api_once_it_knows_the_pod(api):
    containers = [{"name": "proxy", "usage": {"cpu": "1", "memory": "1Gi"}}]
    containers += [{"name": "app", "usage": {"cpu": "250000000n", "memory": "2048Ki"}}]
    api.answers = [
        web.Response(status=404),
        {"timestamp": "2026-01-01T00:00:00Z", "containers": containers},
    ]
    meter = ContainerMeter(Pod(api.cluster, "shop", POD, "app"), USAGE_SOURCE_METRICS_API)
    reading = asyncio.create_task(meter.keep_reading(0.01))
    await eventually(lambda: asyncio.sleep(0, not meter.problem))
    first, last = meter.now(), meter.now()
    reading.cancel()
    cores = (last.cpu_seconds - first.cpu_seconds) / (last.uptime_seconds - first.uptime_seconds)
    assert (cores, last.memory_bytes) == (pytest.approx(0.25, rel=0.01), 2 << 20)
    assert not last.HasField("throttled_seconds")


async def test_a_sample_that_is_repeated_or_older_than_its_container_is_no_news(api):
    def sample(second, memory):
        containers = [{"name": "app", "usage": {"cpu": "1", "memory": memory}}]
        return {"timestamp": f"2026-01-01T00:00:{second}Z", "containers": containers}

    async def memory_after(*samples):
        api.answers, count = list(samples), len(api.requests) + len(samples)
        await eventually(lambda: asyncio.sleep(0, len(api.requests) > count))
        return meter.now().memory_bytes

    status = {"name": "app", "state": {"running": {"startedAt": "2026-01-01T00:00:20Z"}}}
    pod = Pod(api.cluster, "shop", POD | {"status": {"containerStatuses": [status]}}, "app")
    meter = ContainerMeter(pod, USAGE_SOURCE_METRICS_API)
    reading = asyncio.create_task(meter.keep_reading(0.01))
    assert await memory_after(sample(10, "1")) == 0
    assert meter.problem
    assert await memory_after(sample(30, "2"), sample(30, "3"), sample(25, "4")) == 2
    reading.cancel()
