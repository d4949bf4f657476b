"""Keeps open pages up to date with server-sent events. Viewers of one page share its rendering."""

import asyncio
import json
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable

from groningen.errors import GroningenError, LimitError, NotFoundError, UnauthenticatedError
from groningen.waiting import wait_for_event

MAX_VIEWER_COUNT = 2000
_INTERVAL_SECONDS = 1.0
# However many views are open, rendering them takes no more than this share of the time.
_TIME_SHARE = 0.05
_KEEP_ALIVE_SECONDS = 20
# The name of the event that makes the browser reload the whole page.
_RELOAD = "reload"
_PROBLEM = "problem"
_LOGGED_OUT = {_RELOAD: "logged out"}

# Returns the HTML of a view's live parts, by name.
Render = Callable[[], Awaitable[dict[str, str]]]

log = logging.getLogger(__name__)


class _Feed:
    def __init__(self) -> None:
        self.viewer_count = 0
        self.has_ended = False
        # The latest event for each part, by the part's name.
        self.events: dict[str, bytes] = {}
        self.changed = asyncio.Event()
        self.task: asyncio.Task[None] | None = None

    def publish(self, parts: dict[str, str]) -> None:
        self.has_ended = parts == _LOGGED_OUT
        events = {part[0]: f"data: {json.dumps(part)}\n\n".encode() for part in parts.items()}
        if any(self.events.get(name) != event for name, event in events.items()):
            self.events |= events
            self.wake()

    def wake(self) -> None:
        self.changed.set()
        self.changed = asyncio.Event()


class Feeds:
    def __init__(self) -> None:
        self._feeds: dict[Hashable, _Feed] = {}
        self._render_lock = asyncio.Lock()
        self._is_closed = False

    def follow(self, view: Hashable, render: Render) -> AsyncIterator[bytes]:
        """Stream a page's changes as server-sent events. Raises LimitError at the viewer limit."""
        if sum(feed.viewer_count for feed in self._feeds.values()) >= MAX_VIEWER_COUNT:
            raise LimitError(f"a console keeps {MAX_VIEWER_COUNT:,} pages up to date")
        return self._events(view, render)

    def close(self) -> None:
        self._is_closed = True
        for feed in self._feeds.values():
            feed.wake()

    async def _events(self, view: Hashable, render: Render) -> AsyncIterator[bytes]:
        feed = self._feeds.setdefault(view, _Feed())
        feed.task = feed.task or asyncio.create_task(self._refresh_loop(feed, render))
        feed.viewer_count += 1
        sent: dict[str, bytes] = {}
        try:
            while not self._is_closed:
                changed, events, is_last = feed.changed, dict(feed.events), feed.has_ended
                yield b"".join(e for name, e in events.items() if sent.get(name) != e) or b":\n\n"
                if is_last:
                    return
                sent = events
                await wait_for_event(changed, _KEEP_ALIVE_SECONDS)
        finally:
            feed.viewer_count -= 1
            if not feed.viewer_count:
                feed.task.cancel()
                del self._feeds[view]

    async def _refresh_loop(self, feed: _Feed, render: Render) -> None:
        while True:
            async with self._render_lock:
                started, cpu_started = time.monotonic(), time.process_time()
                feed.publish(await _parts_of(render))
                cost = min(time.monotonic() - started, time.process_time() - cpu_started)
                await asyncio.sleep(cost / _TIME_SHARE - cost)
            await asyncio.sleep(started + _INTERVAL_SECONDS - time.monotonic())


async def _parts_of(render: Render) -> dict[str, str]:
    try:
        return await render() | {_PROBLEM: ""}
    except NotFoundError:
        return {_RELOAD: "gone"}
    except UnauthenticatedError:
        return _LOGGED_OUT
    except GroningenError as error:
        return {_PROBLEM: str(error)}
    except Exception:
        log.exception("A page hit a bug")
        return {_PROBLEM: "internal error"}
