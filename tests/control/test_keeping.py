"""Retention, export and import."""

import secrets
import time

import pytest
import redis

from groningen.client import AsyncClient, archive_file
from groningen.errors import ExistsError, GroningenError, InputError
from groningen.host import embedded_services
from groningen.services.console.control import retention
from groningen.state_folder import lock_state_folder
from groningen.v1 import pipeline_pb2 as pb
from groningen.v1.verdict_pb2 import OUTCOME_IMPROVED
from tests.support.redis_server import RedisServer
from tests.support.site import job_config, listed, simulated_site

TWO_GROUPS = [{"name": "east", "groups": [{"name": "a"}, {"name": "b"}]}]


async def finished(site, **sections):
    return await site.client.wait((await site.client.create_pipeline(job_config(**sections))).id)


async def everything(client, pipeline_id):
    return [
        list((await client.get_pipeline(pipeline_id)).groups),
        await client.get_config(pipeline_id),
        await listed(client.trials(pipeline_id)),
        await listed(client.generations(pipeline_id, "east/b")),
        await listed(client.candidates(pipeline_id, "east/b")),
        await listed(client.gc_events(pipeline_id, 9)),
        [e async for e in client.events(pipeline_id) if e.kind != pb.EVENT_KIND_PIPELINE_IMPORTED],
    ]


async def test_gc_events_go_first_then_the_details_and_the_verdict_stays(
    site, store, redis_url, tmp_path
):
    pipeline = await finished(site)
    trials = await listed(site.client.trials(pipeline.id))
    await retention.free_gc_events(store, "")
    assert await listed(site.client.gc_events(pipeline.id, 9))

    for state in (pb.PIPELINE_STATE_FAILED, *[pb.PIPELINE_STATE_FINISHED] * 5):
        assert not (await site.client.get_pipeline(pipeline.id)).gc_events_freed
        later = pb.Pipeline(id=secrets.token_hex(4), version=1, state=state)
        later.end_time.GetCurrentTime()
        await store.pipelines.create(later, [])
        await retention.free_gc_events(store, "")
    assert redis.Redis.from_url(redis_url).keys(f"*gc-events:{pipeline.id}*") == []
    assert await listed(site.client.trials(pipeline.id)) == trials
    assert (await site.client.get_gc_timeline(pipeline.id, 9)).freed
    with pytest.raises(GroningenError, match="have been freed"):
        await listed(site.client.gc_events(pipeline.id, 9))

    await site.client.export_pipeline(pipeline.id, tmp_path / "export")
    await site.client.delete_pipeline(pipeline.id)
    assert (await site.client.import_pipeline(tmp_path / "export")).gc_events_freed
    assert await listed(site.client.trials(pipeline.id)) == trials

    await retention.prune_ended_before(store, time.time() - 60)
    assert await listed(site.client.trials(pipeline.id))

    await retention.prune_ended_before(store, time.time() + 60)
    assert await site.client.get_verdict(pipeline.id) == pipeline.groups[0].verdict
    left = redis.Redis.from_url(redis_url).keys(f"*{pipeline.id}*")
    assert left == [f"groningen:pipeline:{pipeline.id}".encode()]
    with pytest.raises(GroningenError, match="only the verdicts"):
        await listed(site.client.trials(pipeline.id))
    with pytest.raises(InputError, match="retention"):
        await site.client.create_pipeline(
            job_config(search={"warm_start_pipeline_id": pipeline.id})
        )


async def test_a_new_pipeline_of_a_state_folder_frees_the_oldest(store, redis_url, tmp_path):
    with lock_state_folder(tmp_path / "state") as state:
        for number in range(6):
            ended = {"state": pb.PIPELINE_STATE_FINISHED, "end_time": {"seconds": 1 + number}}
            await store.pipelines.create(pb.Pipeline(id=f"p{number}", scope=state.id, **ended), [])
        async with embedded_services(state, redis_url) as hosted, AsyncClient(hosted.address) as c:
            assert not (await c.get_pipeline("p0")).gc_events_freed
            await c.create_pipeline(
                job_config(command={"args": ["true"], "working_directory": "/"})
            )
            assert [each.id async for each in c.pipelines() if each.gc_events_freed] == ["p0"]


async def test_a_pipeline_moves_whole_to_another_store(site, tmp_path):
    pipeline, file = await finished(site, clusters=TWO_GROUPS), tmp_path / "export"
    await site.client.export_pipeline(pipeline.id, file)
    with pytest.raises(ExistsError):
        await site.client.import_pipeline(file)
    with RedisServer() as other:
        async with simulated_site(other.url, tmp_path) as there:
            for _ in range(2):
                await there.client.import_pipeline(file)
            moved = await everything(there.client, pipeline.id)
            assert all(moved)
            assert moved == await everything(site.client, pipeline.id)


async def test_a_paused_pipeline_goes_on_after_its_import(site, tmp_path):
    site.driver.seconds_for = lambda trial: None if trial.number == 6 else 0
    created, file = await site.client.create_pipeline(job_config()), tmp_path / "export"
    await site.until_held()
    await site.client.pause_pipeline(created.id)
    with pytest.raises(GroningenError, match="hasn't ended yet"):
        await site.client.export_pipeline(created.id, file)
    assert not file.exists()
    site.driver.finish()
    await site.until_waiting(created.id, "a resume")
    await site.client.export_pipeline(created.id, file)
    await site.client.delete_pipeline(created.id, force=True)

    await site.client.import_pipeline(file)
    await site.client.resume_pipeline(created.id)
    verdict = (await site.client.wait(created.id)).groups[0].verdict
    count = len([each async for each in site.client.trials(created.id)])
    assert (verdict.outcome, verdict.tested.trial_count) == (OUTCOME_IMPROVED, count)


async def test_a_damaged_export_is_refused_and_stores_nothing(site, tmp_path, redis_url):
    pipeline, file = await finished(site), tmp_path / "export"
    await site.client.export_pipeline(pipeline.id, file)
    await site.client.delete_pipeline(pipeline.id)
    whole, records = file.read_bytes(), list(archive_file.records_in(file))

    def written(some):
        with archive_file.writing(file) as write:
            for record in some:
                write(record)
        return file.read_bytes()

    cases = {
        "is damaged": whole[:-3],
        "ends too soon": written(records[:-1]),
        "checksum": whole.replace(b"Waiting", b"Wailing").replace(b"Baseline", b"Basement"),
        "not an exported": b"",
    }
    records[0].header.format_version = 99
    for complaint, data in (cases | {"has format 99": written(records)}).items():
        file.write_bytes(data)
        with pytest.raises(InputError, match=complaint):
            await site.client.import_pipeline(file)
        assert redis.Redis.from_url(redis_url).keys(f"*{pipeline.id}*") == []
