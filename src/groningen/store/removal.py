"""Removes what a pipeline stored. An interrupted removal can be repeated."""

from collections.abc import Iterator
from typing import Any

from redis.asyncio import Redis

from groningen.store import keys
from groningen.store.pipelines import Pipelines, position
from groningen.store.trials import summary_page_count
from groningen.v1.pipeline_pb2 import Pipeline

_TRIALS_PER_BATCH = 200
# A script, since at maxmemory Redis refuses every transaction.
_DELETE = """
redis.call("ZREM", KEYS[1], ARGV[1])
redis.call("HDEL", KEYS[2], ARGV[2])
redis.call("UNLINK", unpack(KEYS, 3))
redis.call("PUBLISH", ARGV[3], ARGV[2])
"""


class Removal:
    """Removes the data of pipelines that no console is running or can resume."""

    def __init__(self, redis: Redis, pipelines: Pipelines) -> None:
        self._redis = redis
        self._pipelines = pipelines
        self._delete = redis.register_script(_DELETE)

    async def prune(self, pipeline: Pipeline) -> None:
        """Remove a pipeline's trials, events and other details, but not its record and verdicts."""
        await self._remove_details(pipeline)
        await self._redis.hdel(keys.ended(pipeline.scope), pipeline.id)

    async def free_gc_events(self, pipeline: Pipeline) -> None:
        """Remove the GC events of the pipeline's trials, and nothing else."""
        for trials in _trial_keys(pipeline.id, await self._pipelines.trial_count(pipeline.id)):
            if extractions := await self._extractions(pipeline.id, trials):
                await self._redis.unlink(*extractions)

    async def _remove_details(self, pipeline: Pipeline) -> None:
        count = await self._pipelines.trial_count(pipeline.id)
        for trials in _trial_keys(pipeline.id, count):
            await self._redis.unlink(*await self._extractions(pipeline.id, trials), *trials)
        groups = [keys.group(pipeline.id, index) for index in range(len(pipeline.groups))]
        pages = [keys.summaries(pipeline.id, page) for page in range(summary_page_count(count))]
        own = [each(pipeline.id) for each in (keys.plans, keys.events, keys.warnings)]
        await self._redis.unlink(*own, *groups, *pages)

    async def delete(self, pipeline: Pipeline) -> None:
        """Remove the pipeline completely. It must have released its subjects."""
        await self._remove_details(pipeline)
        names = [keys.pipelines(pipeline.scope), keys.ended(pipeline.scope)]
        names += [each(pipeline.id) for each in (keys.pipeline, keys.events, keys.lease)]
        await self._delete(names, [position(pipeline), pipeline.id, keys.CHANGES])

    async def _extractions(self, pipeline_id: str, trials: list[str]) -> list[str]:
        async with self._redis.pipeline(transaction=False) as batch:
            for key in trials:
                batch.hgetall(key)
            stored: list[Any] = await batch.execute()
        return [
            keys.extraction(pipeline_id, value.decode())
            for fields in stored
            for name, value in fields.items()
            if name.decode().startswith(keys.EXTRACTION)
        ]


def _trial_keys(pipeline_id: str, count: int) -> Iterator[list[str]]:
    for first in range(1, count + 1, _TRIALS_PER_BATCH):
        numbers = range(first, min(count + 1, first + _TRIALS_PER_BATCH))
        yield [keys.trial(pipeline_id, number) for number in numbers]
