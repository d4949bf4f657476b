"""Creating, pausing, stopping and deleting pipelines, through the Control API."""

import asyncio

import pytest
import redis

from groningen.client import AsyncClient
from groningen.errors import ConfigError, ExistsError, GroningenError, NotFoundError
from groningen.host import Hosting, shared_services
from groningen.rpc.services import CONSOLE
from groningen.v1 import pipeline_pb2 as pb
from groningen.v1.trial_pb2 import PURPOSE_CALIBRATION, PURPOSE_CONFIRMATION
from groningen.v1.verdict_pb2 import OUTCOME_IMPROVED, OUTCOME_UNCONFIRMED
from tests.support.site import (
    ADMIN_TOKEN,
    PARALLEL,
    all_tokens,
    job_config,
    listed,
    simulated_executor,
)
from tests.support.waiting import eventually

SHOP = [{"name": "east", "groups": [{"name": "shop"}]}]


def hold(site, condition):
    site.driver.seconds_for = lambda trial: None if condition(trial) else 0


async def test_a_pipeline_runs_to_a_verdict_and_shows_its_work(site):
    client = site.client
    created = await client.create_pipeline(job_config(), "once")
    assert (await client.create_pipeline(job_config(), "once")).id == created.id
    assert (await client.wait(created.id)).state == pb.PIPELINE_STATE_FINISHED

    verdict = await client.get_verdict(created.id)
    assert (verdict.outcome, verdict.flags[0]) == (OUTCOME_IMPROVED, PARALLEL)
    trials = await listed(client.trials(created.id))
    assert [each.number for each in trials] == list(range(1, verdict.tested.trial_count + 1))
    generation, *_ = await listed(client.generations(created.id))
    best, *others = await listed(client.candidates(created.id))
    assert PARALLEL in best.flags
    # A finalist may be a simpler form of one of the generation's.
    tried = {each.arm_id for each in trials} - {"baseline"}
    assert {each.estimate.arm_id for each in (best, *others)} == tried
    assert tried & set(generation.arm_ids)
    pauses = await listed(client.gc_events(created.id, 2))
    assert [round(1000 * each.duration_seconds) for each in pauses] == [
        1 + n % 7 for n in range(20)
    ]
    assert (pauses[0].kind, pauses[0].heap_after_bytes) == ("young", 10 << 20)

    events = await listed(client.events(created.id))
    assert (events[0].caller, events[-1].kind) == ("admin", pb.EVENT_KIND_PIPELINE_ENDED)
    assert await listed(client.events(created.id, events[9].cursor)) == events[10:]


async def test_groups_run_side_by_side_each_to_its_own_verdict(site):
    clusters = [
        {"name": "east", "subjects": {"count": 3}, "groups": [{"name": "a"}, {"name": "b"}]},
        {"name": "west", "groups": [{"name": "a", "user": "carol"}]},
    ]
    site.driver.seconds_for = lambda trial: None if trial.purpose == PURPOSE_CALIBRATION else 0
    created = await site.client.create_pipeline(job_config(clusters=clusters))

    async def are_all_running():
        return len([s for s in site.driver.running if s.trial.purpose == PURPOSE_CALIBRATION]) == 7

    await eventually(are_all_running)
    site.driver.finish()
    pipeline = await site.client.wait(created.id)
    assert [g.verdict.group for g in pipeline.groups] == ["east/a", "east/b", "west/a"]
    assert {g.verdict.outcome for g in pipeline.groups} == {OUTCOME_IMPROVED}
    trials = await listed(site.client.trials(created.id))
    count = sum(g.verdict.tested.trial_count for g in pipeline.groups)
    assert [each.number for each in trials] == list(range(1, count + 1))
    assert {t.subject_index for t in trials if t.group == "east/b"} == {0, 1, 2}
    assert {t.subject_index for t in trials if t.group == "west/a"} == {0}
    with pytest.raises(GroningenError, match="name one of the groups"):
        await site.client.get_verdict(created.id)


async def test_a_group_waits_for_an_executor_of_its_cluster(site, redis_url):
    config = job_config(clusters=[{"name": "north", "groups": [{"name": "shop"}]}])
    created = await site.client.create_pipeline(config)
    await site.until_waiting(created.id, "an executor in cluster north")
    async with simulated_executor(redis_url, site.driver, clusters=("north",)) as name:
        (group,) = (await site.client.wait(created.id)).groups
    assert (group.executor, group.verdict.outcome) == (name, OUTCOME_IMPROVED)


async def test_every_mistake_comes_back_as_a_field_violation(site):
    config = job_config(
        search={"population_size": 1}, scoring={"guardrails": [{"metric": "wall_tim"}]}
    )
    with pytest.raises(ConfigError) as refusal:
        await site.client.create_pipeline(config)
    fields = dict(refusal.value.violations)
    assert fields.keys() == {"search.population_size", "scoring.guardrails[0].metric"}
    assert "did you mean wall_time" in fields["scoring.guardrails[0].metric"]
    with pytest.raises(ConfigError, match=r"command\.args: there is no program 'absent'"):
        command = {"args": ["absent"], "working_directory": "/"}
        await site.client.create_pipeline(job_config(command=command, clusters=SHOP))
    assert await listed(site.client.pipelines()) == []


async def test_two_pipelines_never_hold_the_same_subjects(site):
    hold(site, lambda trial: True)
    attempts = [site.client.create_pipeline(job_config(clusters=SHOP)) for _ in range(5)]
    results = await asyncio.gather(*attempts, return_exceptions=True)
    (holder,) = [each for each in results if not isinstance(each, ExistsError)]
    assert sum(f"{holder.id} holds the subjects of east/shop" in str(each) for each in results) == 4
    with pytest.raises(ExistsError, match="already a pipeline"):
        await site.client.create_pipeline(job_config(id=holder.id))

    await site.client.stop_pipeline(holder.id)
    await site.client.wait(holder.id)
    assert (await site.client.create_pipeline(job_config(clusters=SHOP))).held_subjects


async def test_a_pause_lets_the_running_trial_end_and_starts_no_other(site):
    hold(site, lambda trial: trial.number == 6)
    created = await site.client.create_pipeline(job_config())
    await site.until_held()
    for _ in range(2):
        assert (await site.client.pause_pipeline(created.id)).state == pb.PIPELINE_STATE_PAUSED
    site.driver.finish()
    await site.until_waiting(created.id, "a resume")
    assert [t.validity.valid for t in await listed(site.client.trials(created.id))] == [True] * 6

    await site.client.resume_pipeline(created.id)
    assert (await site.client.wait(created.id)).groups[0].verdict.outcome == OUTCOME_IMPROVED
    assert (await site.messages(created.id)).count("Paused.") == 1
    with pytest.raises(GroningenError, match="can't be paused: it is finished"):
        await site.client.pause_pipeline(created.id)


@pytest.mark.parametrize("stage", [PURPOSE_CALIBRATION, PURPOSE_CONFIRMATION])
async def test_a_stop_ends_the_trial_and_gives_what_is_known(site, stage):
    hold(site, lambda trial: trial.purpose == stage)
    created = await site.client.create_pipeline(job_config())
    await site.until_held()
    await site.client.stop_pipeline(created.id)
    pipeline = await site.client.wait(created.id)
    assert (pipeline.state, site.driver.running) == (pb.PIPELINE_STATE_STOPPED, set())
    (group,) = pipeline.groups
    if stage == PURPOSE_CALIBRATION:
        assert group.stopped and not group.HasField("verdict")
    else:
        assert (group.verdict.outcome, group.verdict.flags[0]) == (OUTCOME_UNCONFIRMED, PARALLEL)
        assert "stopped" in group.verdict.reason


async def test_one_groups_failure_spares_the_other_and_can_be_resumed(site):
    def crash(trial):
        trial.execution.exit_status = int(trial.group == "east/b")

    site.driver.subject.tamper = crash
    config = job_config(clusters=[{"name": "east", "groups": [{"name": "a"}, {"name": "b"}]}])
    failed = await site.client.wait((await site.client.create_pipeline(config)).id)
    assert failed.state == pb.PIPELINE_STATE_FAILED
    assert failed.groups[0].HasField("verdict")
    assert "fails on its own flags" in failed.groups[1].failure.message

    site.driver.subject.tamper = lambda trial: None
    await site.client.resume_pipeline(failed.id)
    finished = await site.client.wait(failed.id)
    assert finished.state == pb.PIPELINE_STATE_FINISHED
    assert finished.groups[0].verdict == failed.groups[0].verdict


async def test_a_delete_leaves_nothing_behind(site, redis_url):
    hold(site, lambda trial: trial.number == 6)
    created = await site.client.create_pipeline(job_config(clusters=SHOP))
    await site.until_held()
    with pytest.raises(GroningenError, match="stop it first"):
        await site.client.delete_pipeline(created.id)
    await site.client.delete_pipeline(created.id, force=True)
    with pytest.raises(NotFoundError):
        await site.client.get_pipeline(created.id)
    left = {key.decode().split(":")[1] for key in redis.Redis.from_url(redis_url).keys("*")}
    of_the_scheduler = {"schedulers", "cluster-leases"}
    assert left == {"format", "service-token", "replica", "replicas"} | of_the_scheduler


async def test_lists_are_paged_and_filtered(site):
    north = [{"name": "north", "groups": [{"name": f"job{n}"}]} for n in range(130)]
    ids = []
    for number, cluster in enumerate(north):
        config = job_config(user="bob" if number % 60 == 0 else "alice", clusters=[cluster])
        ids.insert(0, (await site.client.create_pipeline(config)).id)
    await site.client.pause_pipeline(ids[3])

    async def ids_of(**filters):
        return [each.id async for each in site.client.pipelines(**filters)]

    assert await ids_of() == await ids_of(cluster="north") == ids
    assert await ids_of(user="bob") == [ids[9], ids[69], ids[129]]
    assert await ids_of(states=[pb.PIPELINE_STATE_PAUSED]) == [ids[3]]
    assert await ids_of(cluster="east") == []


@pytest.mark.slow
async def test_consoles_share_pipelines_and_take_over_from_one_that_leaves(site, redis_url, store):
    hold(site, lambda trial: trial.number == 3)
    async with shared_services([CONSOLE], Hosting(tokens=all_tokens()), None, redis_url) as second:
        async with AsyncClient(second.address, ADMIN_TOKEN) as client:
            ids = [(await client.create_pipeline(job_config())).id for _ in range(4)]

        async def are_all_held():
            return sum(each.trial.number == 3 for each in site.driver.running) == 4

        await eventually(are_all_held)
        server = redis.Redis.from_url(redis_url)
        holders = [server.hget(f"groningen:lease:{each}", "holder") for each in ids]
        assert sorted(map(holders.count, set(holders))) == [2, 2]
    site.driver.finish()
    for pipeline_id in ids:
        tested = (await site.client.wait(pipeline_id)).groups[0].verdict.tested
        assert len(await listed(site.client.trials(pipeline_id))) == tested.trial_count <= 20
