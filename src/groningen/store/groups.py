"""Stores a pipeline's groups, with their arms, blocks and trials, for its lease's holder."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from google.protobuf.message import Message

from groningen.store import keys
from groningen.store.journal import Repository, Write, encode
from groningen.store.outbox import delivery_writes
from groningen.store.trials import Trials, number_batches, set_aside_writes
from groningen.v1.hypothesizer_pb2 import SearchHistory
from groningen.v1.jvm_pb2 import JvmProfile, SearchSpace
from groningen.v1.pipeline_pb2 import Event, Generation, Pipeline, SubjectGroup
from groningen.v1.trace_pb2 import TraceAnalysis
from groningen.v1.trial_pb2 import Arm, Block, Trial
from groningen.v1.webhook_pb2 import Delivery


@dataclass
class GroupRecords:
    """The records of a subject group: either all of them, or those that one step changes."""

    group: SubjectGroup
    profile: JvmProfile | None = None
    space: SearchSpace | None = None
    # For a warm start: the earlier pipeline's history, as it was when this one was created.
    earlier: SearchHistory | None = None
    analysis: TraceAnalysis | None = None
    arms: list[Arm] = field(default_factory=list)
    generations: list[Generation] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)
    # Judged trials that no longer count, each with the validity that says why.
    set_aside: list[Trial] = field(default_factory=list)
    # Webhook deliveries to queue.
    deliveries: list[Delivery] = field(default_factory=list)


class Groups(Repository):
    async def save(
        self,
        pipeline: Pipeline,
        index: int,
        records: GroupRecords,
        events: Sequence[Event],
        fence: str = "",
    ) -> None:
        """Store the changed records of the group at `index`, atomically with the events.

        Raises ConflictError if the lease is lost or the pipeline has a newer version. That keeps a
        step that was decided before a pause or an update from being stored.
        """
        fields: dict[str, Message | None] = {
            keys.PROFILE: records.profile,
            keys.SPACE: records.space,
            keys.EARLIER: records.earlier,
            keys.ANALYSIS: records.analysis,
            **{keys.numbered(keys.ARM, arm.id): arm for arm in records.arms},
            **{keys.numbered(keys.GENERATION, g.number): g for g in records.generations},
            **{keys.numbered(keys.BLOCK, block.number): block for block in records.blocks},
        }
        key, own = keys.pipeline(pipeline.id), keys.group(pipeline.id, index)
        writes = [Write(own, name, encode(m)) for name, m in fields.items() if m is not None]
        writes += [
            Write(key, keys.numbered(keys.GROUP, index), encode(records.group)),
            Write(key, keys.VERSION, b"", b"%d" % pipeline.version, kind="check"),
        ]
        for trial in records.trials:
            plan = keys.numbered(keys.TRIAL, trial.number)
            writes.append(Write(keys.plans(pipeline.id), plan, encode(trial)))
            writes.append(Write(key, keys.TRIAL_COUNT, b"%d" % trial.number))
        writes += [write for each in records.set_aside for write in set_aside_writes(each)]
        writes += [write for each in records.deliveries for write in delivery_writes(each)]
        await self._journal.commit(pipeline.id, writes, events, fence)

    async def load(self, pipeline: Pipeline, index: int) -> GroupRecords:
        """Read the records of the pipeline's group at `index`, except its trials."""
        stored: Any = await self._redis.hgetall(keys.group(pipeline.id, index))
        kinds = defaultdict(list)
        for name, record in stored.items():
            kinds[name.decode().partition(":")[0]].append(record)
        by_number = attrgetter("number")
        return GroupRecords(
            group=pipeline.groups[index],
            profile=next(map(JvmProfile.FromString, kinds[keys.PROFILE]), None),
            space=next(map(SearchSpace.FromString, kinds[keys.SPACE]), None),
            earlier=next(map(SearchHistory.FromString, kinds[keys.EARLIER]), None),
            analysis=next(map(TraceAnalysis.FromString, kinds[keys.ANALYSIS]), None),
            arms=sorted(map(Arm.FromString, kinds[keys.ARM]), key=attrgetter("id")),
            generations=sorted(map(Generation.FromString, kinds[keys.GENERATION]), key=by_number),
            blocks=sorted(map(Block.FromString, kinds[keys.BLOCK]), key=by_number),
        )

    async def load_all(self, pipeline: Pipeline) -> list[GroupRecords]:
        """Read the records of all the pipeline's groups, including their trials.

        The trials are read first, so that every arm and block that they refer to is read too.
        """
        trials: list[Trial] = []
        count = int(await self._redis.hget(keys.pipeline(pipeline.id), keys.TRIAL_COUNT) or 0)
        for numbers in number_batches(count):
            trials += await Trials(self._redis, self._journal).get_many(pipeline.id, numbers)
        groups = [await self.load(pipeline, index) for index in range(len(pipeline.groups))]
        for records in groups:
            records.trials = [trial for trial in trials if trial.group == records.group.name]
        return groups
