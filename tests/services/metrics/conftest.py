import asyncio
from types import SimpleNamespace

import aiohttp
import pytest
from aiohttp import web

from groningen.services.executor.server.metrics import readings as readings_module
from groningen.services.executor.server.metrics.readings import Readings
from groningen.services.executor.server.metrics.sources import query as query_source
from groningen.services.executor.server.metrics.sources import series as series_source
from groningen.v1.config_pb2 import ServerConfig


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
    for module in (readings_module, query_source, series_source):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(series_source, "_RETRY_PAUSES_SECONDS", (0, 0))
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
