"""Sends a GC log to an extractor while it grows."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from itertools import repeat, takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from groningen.errors import UnavailableError
from groningen.rpc.peers import Peers
from groningen.rpc.services import EXTRACTOR
from groningen.store import StoreError
from groningen.v1.extractor_pb2 import ExtractLogRequest
from groningen.v1.gc_pb2 import GcSummary
from groningen.v1.trial_pb2 import Trial
from groningen.waiting import wait_for_event, with_retries

if TYPE_CHECKING:
    from groningen.v1.extractor_pb2_grpc import ExtractorServiceAsyncStub

CHUNK_BYTES = 3 << 20
_POLL_SECONDS = 1.0
# Beyond the trial's own deadline.
_EXTRACTION_SECONDS = 600
# How long to wait for an extractor after the trial has ended. Then the trial is lost.
_MAX_WAIT_SECONDS = 300


@dataclass
class LogSpan:
    """The part of one run's GC log that was written during a server's measured window."""

    run_number: int
    # Where the log stood halfway through the warm-up.
    trend_start_bytes: int
    start_bytes: int
    end_bytes: int | None = None


class Shipment:
    """Streams one GC log to an extractor. If that one fails, another gets it from the start."""

    def __init__(
        self,
        peers: Peers,
        trial: Trial,
        run_number: int,
        log: Path,
        span: LogSpan | None = None,
    ) -> None:
        self._span = span
        self._end_bytes: int | None = None
        self._peers = peers
        self._trial = trial
        self._run_number = run_number
        self._log = log
        self._complete = asyncio.Event()
        self._sent_bytes = 0
        self._sending = asyncio.create_task(self._send_until_complete())

    async def finish(self, end_bytes: int | None = None) -> GcSummary:
        """Send the rest of the log, and return the extractor's summary of it.

        A log that is still growing needs `end_bytes`. Raises GroningenError if no extractor takes
        the log.
        """
        self._end_bytes = end_bytes
        self._complete.set()
        return await self._sending

    def backlog_bytes(self) -> int:
        try:
            return self._log.stat().st_size - self._sent_bytes
        except OSError:
            return 0

    def cancel(self) -> None:
        self._sending.cancel()

    async def _send_until_complete(self) -> GcSummary:
        send = functools.partial(self._peers.attempt, EXTRACTOR, self._send)
        # While the trial runs the log is safe on disk, so an outage of any length is waited out.
        while not self._complete.is_set():
            with contextlib.suppress(UnavailableError, StoreError):
                return await send()
            await wait_for_event(self._complete, _POLL_SECONDS)
        deadline = time.monotonic() + _MAX_WAIT_SECONDS
        pauses = takewhile(lambda _: time.monotonic() < deadline, repeat(_POLL_SECONDS))
        return await with_retries(send, UnavailableError, pauses)

    async def _send(self, stub: ExtractorServiceAsyncStub) -> GcSummary:
        timeout = self._trial.deadline.ToSeconds() + _EXTRACTION_SECONDS
        return await stub.ExtractLog(self._chunks(), timeout=timeout, metadata=self._peers.metadata)

    async def _chunks(self) -> AsyncIterator[ExtractLogRequest]:
        with self._log.open("rb", buffering=0) as log:
            while True:
                was_complete = self._complete.is_set()
                offset, data = log.tell(), log.read(CHUNK_BYTES)
                if self._end_bytes is not None:
                    data = data[: max(0, self._end_bytes - offset)]
                self._sent_bytes = offset
                is_drained = len(data) < CHUNK_BYTES
                last = was_complete and is_drained
                if data or last:
                    yield ExtractLogRequest(
                        pipeline_id=self._trial.pipeline_id,
                        trial_number=self._trial.number,
                        run_number=self._run_number,
                        offset_bytes=offset,
                        data=data,
                        last=last,
                        window_offset_bytes=self._span.start_bytes if self._span else None,
                        trend_offset_bytes=self._span.trend_start_bytes if self._span else 0,
                    )
                self._sent_bytes = offset + len(data)
                if last:
                    return
                if is_drained:
                    await wait_for_event(self._complete, _POLL_SECONDS)
