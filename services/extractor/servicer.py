import asyncio
import contextlib
from collections.abc import AsyncIterator

from groningen.errors import InputError
from groningen.gclog import Events, LogParser
from groningen.rpc.service_context import ServiceContext
from groningen.store import Store, StoreError
from groningen.store.gc_events import Extraction
from groningen.telemetry import instruments
from groningen.v1.extractor_pb2 import ExtractLogRequest
from groningen.v1.extractor_pb2_grpc import ExtractorServiceServicer
from groningen.v1.gc_pb2 import GcSummary

# Each stored chunk costs a sync of Redis's log, so events are gathered first.
_EVENTS_PER_CHUNK = 16_384


class Extractor(ExtractorServiceServicer):
    def __init__(self, store: Store) -> None:
        self._store = store

    async def ExtractLog(
        self, request_iterator: AsyncIterator[ExtractLogRequest], context: object
    ) -> GcSummary:
        first = await anext(request_iterator, None)
        if first is None:
            raise InputError("the stream is empty")
        trial = await self._store.trials.get(first.pipeline_id, first.trial_number)
        extraction = self._store.gc_events.begin(trial, first.run_number)
        try:
            summary = await _extract(first, request_iterator, extraction)
        except BaseException:
            with contextlib.suppress(StoreError):
                await extraction.abandon()
            raise
        await extraction.commit(summary)
        return summary


async def _contiguous(
    first: ExtractLogRequest, rest: AsyncIterator[ExtractLogRequest]
) -> AsyncIterator[tuple[int, bytes]]:
    """Yield each chunk's offset and bytes. Raises InputError if a part of the log is missing."""
    chunk: ExtractLogRequest | None = first
    offset = 0
    while chunk is not None:
        if chunk.offset_bytes != offset:
            raise InputError(f"the log has a gap: byte {chunk.offset_bytes} follows byte {offset}")
        data = chunk.data
        offset += len(data)
        instruments.extracted.add(len(data))
        yield chunk.offset_bytes, data
        if chunk.last:
            return
        chunk = await anext(rest, None)
    raise InputError(f"the stream ended at byte {offset}, before the log's last chunk")


class _ServerParts:
    """Parses the later parts of a server's log, which leave out its start-up."""

    def __init__(self, request: ExtractLogRequest) -> None:
        self._offsets = (request.trend_offset_bytes, request.window_offset_bytes)
        self._parsers = (LogParser(), LogParser())

    def feed(self, offset: int, data: bytes) -> None:
        for start, parser in zip(self._offsets, self._parsers, strict=True):
            parser.feed(data[max(0, start - offset) :])

    def complete(self, summary: GcSummary) -> None:
        """Add the window to the whole log's summary, and replace its trend with the warm one."""
        for parser in self._parsers:
            parser.finish()
        warm, window = (parser.summary() for parser in self._parsers)
        summary.window.CopyFrom(window)
        summary.live_set_trend_bytes_per_second = warm.live_set_trend_bytes_per_second
        # A cache that filled during the warm-up leaves the old generation alone in the window.
        summary.live_set_growing = warm.live_set_growing and window.estimated_live_set_bytes > 0


async def _extract(
    first: ExtractLogRequest, rest: AsyncIterator[ExtractLogRequest], extraction: Extraction
) -> GcSummary:
    """Parse the log, store its events and return its summary. Storing overlaps with parsing."""
    whole = LogParser()
    server = _ServerParts(first) if first.HasField("window_offset_bytes") else None
    gathered: list[Events] = []

    def parse(offset: int, data: bytes) -> Events:
        if server:
            server.feed(offset, data)
        return whole.feed(data)

    async def store(batch: list[Events]) -> None:
        if any(batch):
            chunk = await asyncio.to_thread(lambda: Events.concatenate(batch).to_bytes())
            await extraction.append(chunk)

    storing = asyncio.create_task(store([]))
    try:
        async for offset, data in _contiguous(first, rest):
            if events := await asyncio.to_thread(parse, offset, data):
                gathered.append(events)
            if sum(map(len, gathered)) >= _EVENTS_PER_CHUNK:
                await storing
                storing, gathered = asyncio.create_task(store(gathered)), []
        await storing
    finally:
        # Wait instead of cancelling: a write under way could land after `abandon`.
        await asyncio.gather(storing, return_exceptions=True)
    await store([*gathered, whole.finish()])
    summary = whole.summary()
    if server:
        server.complete(summary)
    return summary


@contextlib.asynccontextmanager
async def running(context: ServiceContext) -> AsyncIterator[Extractor]:
    yield Extractor(context.store)
