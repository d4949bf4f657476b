"""Stores each JVM run's GC events, as compressed chunks of columns."""

import secrets
from collections.abc import AsyncIterator
from typing import Any

from groningen.errors import ConflictError, NotFoundError
from groningen.store import keys
from groningen.store.client import Client
from groningen.store.journal import ABSENT, Journal, Repository, Write, encode
from groningen.v1.gc_pb2 import GcSummary
from groningen.v1.pipeline_pb2 import EVENT_KIND_LOG_EXTRACTED, Event
from groningen.v1.trial_pb2 import Trial

# Longer than a trial may last, so that only the chunks of a dead extractor expire.
_ABANDONED_SECONDS = 8 * 24 * 3600
_APPEND = """
redis.call("HSET", KEYS[1], ARGV[1], ARGV[2])
redis.call("EXPIRE", KEYS[1], ARGV[3])
"""


class Extraction:
    """An attempt to store the events of one GC log. Readers see none until it is committed."""

    def __init__(self, redis: Client, journal: Journal, trial: Trial, run_number: int) -> None:
        self._redis = redis
        self._journal = journal
        self._trial = trial
        self._run_number = run_number
        self._id = secrets.token_hex(8)
        self._key = keys.extraction(trial.pipeline_id, self._id)
        self._chunk_count = 0

    async def append(self, chunk: bytes) -> None:
        await self._redis.run(_APPEND, [self._key], [self._chunk_count, chunk, _ABANDONED_SECONDS])
        self._chunk_count += 1

    async def commit(self, summary: GcSummary | None) -> None:
        """Make the appended events visible, and store the log's summary.

        The events are dropped if another attempt was committed first, or if the trial has already
        been judged. An import passes no summary, as its trial already has one.
        """
        trial, run = self._trial, self._run_number
        key = keys.trial(trial.pipeline_id, trial.number)
        writes = [
            Write(key, keys.numbered(keys.EXTRACTION, run), self._id.encode(), expected=ABSENT),
            Write(key, keys.VALIDITY, b"", expected=ABSENT, kind="check"),
            Write(self._key, keys.CHUNK_COUNT, str(self._chunk_count).encode()),
        ]
        events = []
        if summary is not None:
            part = encode(Trial(gc_summaries={run: summary}))
            writes.append(Write(key, keys.numbered(keys.SUMMARY, run), part))
            kind = EVENT_KIND_LOG_EXTRACTED
            events.append(Event(kind=kind, trial_number=trial.number, group=trial.group))
        try:
            await self._journal.commit(trial.pipeline_id, writes, events)
        except ConflictError:
            await self.abandon()

    async def abandon(self) -> None:
        await self._redis.unlink(self._key)


class GcEvents(Repository):
    def begin(self, trial: Trial, run_number: int) -> Extraction:
        return Extraction(self._redis, self._journal, trial, run_number)

    async def chunks(self, trial: Trial, run_number: int, first: int = 0) -> AsyncIterator[bytes]:
        """Yield a run's chunks of GC events in order, or nothing if its log isn't extracted."""
        extraction_id: Any = await self._redis.hget(
            keys.trial(trial.pipeline_id, trial.number), keys.numbered(keys.EXTRACTION, run_number)
        )
        if extraction_id is None:
            return
        key = keys.extraction(trial.pipeline_id, extraction_id.decode())
        count: Any = await self._redis.hget(key, keys.CHUNK_COUNT)
        for index in range(first, int(count or 0)):
            chunk: Any = await self._redis.hget(key, str(index))
            if chunk is None:
                raise NotFoundError(f"the GC events of trial {trial.number} are being removed")
            yield chunk
