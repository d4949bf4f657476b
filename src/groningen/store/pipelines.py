"""The records that the console writes: pipelines, and their arms, blocks and planned trials."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from google.protobuf.message import Message
from redis.asyncio import Redis

from groningen.errors import NotFoundError
from groningen.store import keys
from groningen.store.journal import ABSENT, Journal, Write
from groningen.store.leases import Lease
from groningen.v1.hypothesizer_pb2 import SearchHistory
from groningen.v1.jvm_pb2 import JvmProfile, SearchSpace
from groningen.v1.pipeline_pb2 import (
    EVENT_KIND_PIPELINE_CREATED,
    PIPELINE_STATE_RUNNING,
    Event,
    Generation,
    Pipeline,
)
from groningen.v1.trial_pb2 import Arm, Block, Trial


@dataclass
class PipelineRecords:
    """All of a pipeline's records, or those that one step adds or changes."""

    pipeline: Pipeline
    profile: JvmProfile | None = None
    space: SearchSpace | None = None
    # What its warm start's pipeline had learned when this one was created.
    earlier: SearchHistory | None = None
    arms: list[Arm] = field(default_factory=list)
    generations: list[Generation] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    # As planned. What became of them is in `Trials`.
    trials: list[Trial] = field(default_factory=list)


class Pipelines:
    def __init__(self, redis: Redis, journal: Journal) -> None:
        self._redis = redis
        self._journal = journal

    async def create(self, pipeline: Pipeline, earlier: SearchHistory | None = None) -> None:
        """Raises ConflictError if the id is taken."""
        created = str(pipeline.create_time.ToMicroseconds()).encode()
        writes = [
            Write(keys.pipeline(pipeline.id), keys.PIPELINE, _encode(pipeline), expected=ABSENT),
            Write(keys.pipelines(pipeline.scope), pipeline.id, created),
            _running_index(pipeline),
        ]
        if earlier:
            writes.append(Write(keys.pipeline(pipeline.id), keys.EARLIER, _encode(earlier)))
        await self._journal.commit(pipeline.id, writes, [Event(kind=EVENT_KIND_PIPELINE_CREATED)])

    async def save(self, lease: Lease, records: PipelineRecords, events: list[Event]) -> None:
        """Raises ConflictError if the lease has been lost."""
        fields: dict[str, Message | None] = {
            keys.PIPELINE: records.pipeline,
            keys.PROFILE: records.profile,
            keys.SPACE: records.space,
            **{keys.numbered(keys.ARM, arm.id): arm for arm in records.arms},
            **{keys.numbered(keys.GENERATION, g.number): g for g in records.generations},
            **{keys.numbered(keys.BLOCK, block.number): block for block in records.blocks},
            **{keys.numbered(keys.TRIAL, trial.number): trial for trial in records.trials},
        }
        key = keys.pipeline(lease.pipeline_id)
        writes = [Write(key, name, _encode(m)) for name, m in fields.items() if m is not None]
        writes.append(_running_index(records.pipeline))
        await self._journal.commit(lease.pipeline_id, writes, events, lease.fence)

    async def get(self, pipeline_id: str) -> Pipeline:
        """Raises NotFoundError."""
        record: Any = await self._redis.hget(keys.pipeline(pipeline_id), keys.PIPELINE)
        if record is None:
            raise NotFoundError(f"there is no pipeline {pipeline_id!r}")
        return Pipeline.FromString(record)

    async def load(self, pipeline_id: str) -> PipelineRecords:
        """Raises NotFoundError."""
        stored: Any = await self._redis.hgetall(keys.pipeline(pipeline_id))
        if not stored:
            raise NotFoundError(f"there is no pipeline {pipeline_id!r}")
        kinds = defaultdict(list)
        for name, record in stored.items():
            kinds[name.decode().partition(":")[0]].append(record)
        return PipelineRecords(
            pipeline=Pipeline.FromString(kinds[keys.PIPELINE][0]),
            profile=next(map(JvmProfile.FromString, kinds[keys.PROFILE]), None),
            space=next(map(SearchSpace.FromString, kinds[keys.SPACE]), None),
            earlier=next(map(SearchHistory.FromString, kinds[keys.EARLIER]), None),
            arms=sorted(map(Arm.FromString, kinds[keys.ARM]), key=lambda arm: arm.id),
            generations=sorted(map(Generation.FromString, kinds[keys.GENERATION]), key=_number),
            blocks=sorted(map(Block.FromString, kinds[keys.BLOCK]), key=_number),
            trials=sorted(map(Trial.FromString, kinds[keys.TRIAL]), key=_number),
        )

    async def ids(self, scope: str) -> list[str]:
        """Newest first."""
        created: Any = await self._redis.hgetall(keys.pipelines(scope))
        return [name.decode() for name in sorted(created, key=lambda name: -int(created[name]))]

    async def running_ids(self, scope: str) -> list[str]:
        names: Any = await self._redis.hkeys(keys.running(scope))
        return [name.decode() for name in names]


def _running_index(pipeline: Pipeline) -> Write:
    running = pipeline.state == PIPELINE_STATE_RUNNING
    return Write(keys.running(pipeline.scope), pipeline.id, b"1" if running else ABSENT)


def _encode(record: Message) -> bytes:
    return record.SerializeToString(deterministic=True)


def _number(record: Generation | Block | Trial) -> int:
    return record.number
