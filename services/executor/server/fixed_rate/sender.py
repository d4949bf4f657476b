"""The process that sends the built-in load. It imports little, so that it starts quickly.

Its standard input is a socket. The first line there is a `Plan` as JSON, and each later one is
PAUSE or RESUME. It answers each line once it has obeyed. When the plan's time is up or the socket
is shut, it waits for the requests in flight and prints its report.
"""

import asyncio
import contextlib
import gc
import json
import os
import resource
import select
import selectors
import socket
import sys
from typing import TypedDict

import aiohttp
from yarl import URL

from groningen.services.executor.server.fixed_rate.tally import Tally

PAUSE = b"pause\n"
RESUME = b"resume\n"
_DONE = b"\n"
# Further requests wait for a free connection, and that wait is part of their latency.
_MAX_CONNECTION_COUNT = 1000
# Beyond this backlog a request counts as unanswered without being sent, which bounds the memory.
_MAX_WAITING_COUNT = 20_000
# A JVM that is still compiling can't keep a rate that is easy later, and mustn't drown meanwhile.
_MAX_COLD_WAITING_COUNT = 16
# Servers keep an idle connection for longer, so none is closed just as a request is sent on it.
_MAX_IDLE_SECONDS = 10


class Request(TypedDict):
    method: str
    url: str
    headers: list[tuple[str, str]]
    # Each character stands for one byte.
    body: str


class Plan(TypedDict):
    # They are sent in this order, again and again.
    requests: list[Request]
    # Every request has these, unless it has its own of the same name.
    headers: list[tuple[str, str]]
    rate: float
    seconds: float
    timeout_seconds: float
    # Whether to leave out the requests that would only add to a backlog.
    is_cold: bool


class _PreciseSelector(selectors.EpollSelector):
    """Waits with a precision of microseconds, where epoll rounds up to a whole millisecond."""

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if timeout is None or timeout > 0:
            select.select([self.fileno()], [], [], timeout)
        return super().select(0)


class _Sender:
    """Starts each request when it is due, whether or not the earlier ones have been answered."""

    def __init__(self, plan: Plan, http: aiohttp.ClientSession) -> None:
        self.tally = Tally(plan["rate"], plan["timeout_seconds"])
        self.is_over = asyncio.Event()
        self._plan = plan
        self._http = http
        self._requests = [
            (each["method"], URL(each["url"]), each["headers"], each["body"].encode("latin-1"))
            for each in plan["requests"]
        ]
        self._loop = asyncio.get_running_loop()
        self._in_flight: set[asyncio.Task[None]] = set()
        self._timer: asyncio.TimerHandle | None = None
        # When the schedule would have begun, had it never been paused.
        self._origin = 0.0
        self._position = 0

    def resume(self) -> None:
        if self._timer is None:
            self._origin = self._loop.time() - self.tally.seconds
            self._schedule()

    async def pause(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
            self.tally.end_slice(min(self._loop.time() - self._origin, self._plan["seconds"]))
        if self._in_flight:
            await asyncio.gather(*self._in_flight)

    def _schedule(self) -> None:
        offset, seconds = self._position / self._plan["rate"], self._plan["seconds"]
        if offset < seconds:
            self._timer = self._loop.call_at(self._origin + offset, self._start, offset)
        else:
            self._timer = self._loop.call_at(self._origin + seconds, self.is_over.set)

    def _start(self, offset: float) -> None:
        # One request for each turn of the loop, so that replies are read while it catches up.
        self._position += 1
        self._schedule()
        if self._plan["is_cold"] and len(self._in_flight) >= _MAX_COLD_WAITING_COUNT:
            return
        due = self._origin + offset
        number = self.tally.add_request(self._loop.time() - due)
        if len(self._in_flight) < _MAX_WAITING_COUNT:
            task = self._loop.create_task(self._send(number, due))
            self._in_flight.add(task)
            task.add_done_callback(self._in_flight.discard)
        else:
            self.tally.add_timeout()

    async def _send(self, number: int, due: float) -> None:
        method, url, headers, body = self._requests[number % len(self._requests)]
        size = 0
        try:
            async with (
                asyncio.timeout_at(due + self._plan["timeout_seconds"]),
                self._http.request(
                    method, url, headers=headers, data=body or None, allow_redirects=False
                ) as response,
            ):
                while chunk := await response.content.readany():
                    size += len(chunk)
                self.tally.add_reply(number, self._loop.time() - due, response.status, size)
        except TimeoutError:
            self.tally.add_timeout()
        except (aiohttp.ClientError, OSError) as error:
            self.tally.add_failure(error)


async def _obey(sender: _Sender, control: socket.socket) -> None:
    reader, writer = await asyncio.open_connection(sock=control)
    # A collection of all that was imported would take tens of milliseconds.
    gc.freeze()
    order = RESUME
    with contextlib.closing(writer), contextlib.suppress(ConnectionError):
        while order:
            if order == PAUSE:
                await sender.pause()
            else:
                sender.resume()
            writer.write(_DONE)
            order = await reader.readline()
    sender.is_over.set()


async def _send_once(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """Send a request, and keep aiohttp from sending it again if the server drops it."""
    try:
        return await send(request)
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise OSError(getattr(error, "errno", None), str(error)) from error


async def _run(plan: Plan, control: socket.socket) -> Tally:
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(
            limit=_MAX_CONNECTION_COUNT, keepalive_timeout=_MAX_IDLE_SECONDS, ttl_dns_cache=None
        ),
        headers=plan["headers"],
        skip_auto_headers=["Accept-Encoding"],
        auto_decompress=False,
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(),
        middlewares=[_send_once],
    ) as http:
        sender = _Sender(plan, http)
        async with asyncio.TaskGroup() as tasks:
            obeying = tasks.create_task(_obey(sender, control))
            await sender.is_over.wait()
            await sender.pause()
            obeying.cancel()
    return sender.tally


def main() -> None:
    _, max_file_count = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max_file_count, max_file_count))
    plan = json.loads(sys.stdin.buffer.readline())
    control = socket.socket(fileno=os.dup(sys.stdin.fileno()))
    with asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(_PreciseSelector())) as loop:
        tally = loop.run(_run(plan, control))
    sys.stdout.write(json.dumps(tally.report()) + "\n")


if __name__ == "__main__":
    main()
