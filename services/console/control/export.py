import zlib
from collections.abc import AsyncIterator

from groningen.config.pipelines import format_state, has_ended
from groningen.errors import GroningenError
from groningen.formatting.reasons import fill_texts
from groningen.masking import known
from groningen.reasons import reason_in
from groningen.store import Store
from groningen.store.connection import FORMAT_VERSION
from groningen.store.groups import GroupRecords
from groningen.store.journal import encode
from groningen.v1 import archive_pb2
from groningen.v1 import pipeline_pb2 as pb
from groningen.v1.archive_pb2 import ArchiveRecord
from groningen.v1.pipeline_pb2 import Pipeline

EXPORTABLE_STATES = (
    pb.PIPELINE_STATE_FINISHED,
    pb.PIPELINE_STATE_FAILED,
    pb.PIPELINE_STATE_STOPPED,
    pb.PIPELINE_STATE_PAUSED,
)


async def export_records(store: Store, pipeline: Pipeline) -> AsyncIterator[ArchiveRecord]:
    if pipeline.state not in EXPORTABLE_STATES:
        raise GroningenError(
            f"pipeline {pipeline.id} is {format_state(pipeline.state)}; pause it first"
        )
    is_paused = pipeline.state == pb.PIPELINE_STATE_PAUSED
    is_idle = all(has_ended(g) or reason_in(g.progress, "waiting_for") for g in pipeline.groups)
    if is_paused and not is_idle:
        raise GroningenError(
            f"pipeline {pipeline.id} is paused, but a trial of it hasn't ended yet"
        )
    checksum = 0
    async for stored in _records(store, pipeline):
        # The checksum covers the records as they are sent, with secrets masked.
        record = known.record(fill_texts(stored))
        checksum = zlib.crc32(encode(record), checksum)
        yield record
    if await store.pipelines.version(pipeline.id) != pipeline.version:
        raise GroningenError(f"pipeline {pipeline.id} changed while it was being exported")
    yield ArchiveRecord(trailer=archive_pb2.ArchiveTrailer(checksum=checksum))


async def _records(store: Store, pipeline: Pipeline) -> AsyncIterator[ArchiveRecord]:
    yield ArchiveRecord(
        header=archive_pb2.ArchiveHeader(format_version=FORMAT_VERSION, pipeline=pipeline)
    )
    if pipeline.pruned:
        return
    for revision in range(1, pipeline.config_revision + 1):
        config = await store.pipelines.config(pipeline.id, revision)
        yield ArchiveRecord(config=archive_pb2.ConfigRevision(revision=revision, config=config))
    groups = await store.groups.load_all(pipeline)
    for index, records in enumerate(groups):
        for record in _of_group(records):
            record.group_index = index
            yield record
    for trial in sorted((t for each in groups for t in each.trials), key=lambda t: t.number):
        yield ArchiveRecord(trial=trial)
        for run in sorted(trial.gc_summaries):
            async for data in store.gc_events.chunks(trial, run):
                chunk = archive_pb2.GcEventChunk(
                    trial_number=trial.number, run_number=run, data=data
                )
                yield ArchiveRecord(gc_events=chunk)
    cursor = ""
    while events := await store.journal.events_after(pipeline.id, cursor):
        for event in events:
            yield ArchiveRecord(event=event)
        cursor = events[-1].cursor


def _of_group(records: GroupRecords) -> list[ArchiveRecord]:
    singles = {name: getattr(records, name) for name in ("profile", "space", "earlier", "analysis")}
    return [
        *(ArchiveRecord(**{name: each}) for name, each in singles.items() if each is not None),
        *(ArchiveRecord(arm=each) for each in records.arms),
        *(ArchiveRecord(generation=each) for each in records.generations),
        *(ArchiveRecord(block=each) for each in records.blocks),
    ]
