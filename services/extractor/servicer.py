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
        log = _contiguous(first, request_iterator)
        try:
            summary = await _extract(log, extraction, _Parsers(first))
        except BaseException:
            with contextlib.suppress(StoreError):
                await extraction.abandon()
            raise
        await extraction.commit(summary)
        return summary


async def _contiguous(
    first: ExtractLogRequest, rest: AsyncIterator[ExtractLogRequest]
) -> AsyncIterator[bytes]:
    """Yield the log's bytes from the request stream. Raises InputError if any are missing."""
    chunk: ExtractLogRequest | None = first
    offset = 0
    while chunk is not None:
        if chunk.offset_bytes != offset:
            raise InputError(f"the log has a gap: byte {chunk.offset_bytes} follows byte {offset}")
        data = chunk.data
        offset += len(data)
        instruments.extracted.add(len(data))
        yield data
        if chunk.last:
            return
        chunk = await anext(rest, None)
    raise InputError(f"the stream ended at byte {offset}, before the log's last chunk")


class _Parsers:
    """Parses a whole GC log, and separately the part that covers a server's measured window."""

    def __init__(self, first: ExtractLogRequest) -> None:
        self._whole = LogParser()
        self._window = LogParser() if first.HasField("window_offset_bytes") else None
        self._bytes_before_window = first.window_offset_bytes

    def feed(self, data: bytes) -> Events:
        if self._window:
            self._window.feed(data[self._bytes_before_window :])
            self._bytes_before_window = max(0, self._bytes_before_window - len(data))
        return self._whole.feed(data)

    def finish(self) -> Events:
        return self._whole.finish()

    def summary(self) -> GcSummary:
        summary = self._whole.summary()
        if self._window:
            self._window.finish()
            summary.window.CopyFrom(self._window.summary())
        return summary


async def _extract(
    log: AsyncIterator[bytes], extraction: Extraction, parser: _Parsers
) -> GcSummary:
    """Parse the log, store its events and return its summary. Storing overlaps with parsing."""
    gathered: list[Events] = []

    async def store(batch: list[Events]) -> None:
        if any(batch):
            chunk = await asyncio.to_thread(lambda: Events.concatenate(batch).to_bytes())
            await extraction.append(chunk)

    storing = asyncio.create_task(store([]))
    try:
        async for data in log:
            if events := await asyncio.to_thread(parser.feed, data):
                gathered.append(events)
            if sum(map(len, gathered)) >= _EVENTS_PER_CHUNK:
                await storing
                storing, gathered = asyncio.create_task(store(gathered)), []
        await storing
    finally:
        # Wait instead of cancelling: a write under way could land after `abandon`.
        await asyncio.gather(storing, return_exceptions=True)
    await store([*gathered, parser.finish()])
    return parser.summary()


@contextlib.asynccontextmanager
async def running(context: ServiceContext) -> AsyncIterator[Extractor]:
    yield Extractor(context.store)
