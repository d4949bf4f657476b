"""Servers that are alive at once and take turns under the load."""

import asyncio

import pytest

from groningen.errors import InputError
from groningen.formatting.reasons import render
from groningen.services.console.conductor.budget import Budget
from groningen.services.console.conductor.overlap import obstacle
from groningen.services.console.conductor.server_turns import warmup_count
from groningen.services.executor.server import turns
from groningen.v1 import trial_pb2 as pb
from groningen.v1.work_pb2 import Sharing
from tests.support.simulation import Subject, as_a_server, simulate

LOAD = ["wrk", "http://localhost:{port}/"]


async def steps_taken(names, slice_count=4, warmup_count=2, fails_at=None, restarts_at=None):
    """Return who ran each step, as "a" for one alone and "ab" for two at once."""
    shared, running, taken = turns.LoadTurns(), set(), []
    steps = [turns.START, turns.WARMUP, *range(turns.FIRST_SLICE, turns.FIRST_SLICE + slice_count)]

    async def serve(name, turn):
        left, may_restart = list(steps), True
        while left and (name, step := left.pop(0)) != fails_at:
            await turn.wait_for(step, warmup_count if step == turns.WARMUP else 1)
            running.add(name)
            await asyncio.sleep(0)
            await asyncio.sleep(0)
            taken.append("".join(sorted(running)))
            await asyncio.sleep(0)
            await asyncio.sleep(0)
            running.remove(name)
            if may_restart and (name, step) == restarts_at:
                left, may_restart = list(steps), False
        turn.leave()

    places = [shared.join(number) for number, _ in enumerate(names)]
    async with asyncio.timeout(10):
        await asyncio.gather(*map(serve, names, places))
    return " ".join(taken)


async def test_servers_start_alone_warm_up_together_and_alternate():
    assert await steps_taken("ab") == "a b ab ab b a a b b a a b"


async def test_servers_with_a_saturating_load_warm_up_alone():
    assert await steps_taken("ab", slice_count=1, warmup_count=1) == "a b b a b a"


async def test_the_others_go_on_without_a_server_that_fails():
    taken = await steps_taken("abc", 2, warmup_count=1, fails_at=("b", turns.FIRST_SLICE))
    assert taken == "a b c c b a c a a c"


async def test_the_others_wait_for_a_server_that_restarts():
    taken = await steps_taken("ab", 2, warmup_count=1, restarts_at=("b", turns.FIRST_SLICE))
    assert taken == "a b b a b b b b a a b"


def tuned(tamper=as_a_server, overlap=True, prepare=(), **server):
    return simulate(
        Subject(tamper=tamper),
        seed=1,
        command={"args": ["java", "-jar", "a.jar"], "overlap": overlap, "prepare_command": prepare},
        server={"load_command": LOAD} | server,
        budget={"max_trial_count": 24},
    )


def test_each_block_of_the_confirmation_has_both_arms_alive_on_different_ports():
    state = tuned()
    blocks = state.blocks_for(pb.PURPOSE_CONFIRMATION)
    assert blocks
    for block in blocks:
        trials = [each for each in state.trials if each.block_number == block.number]
        assert [(each.subject_index, each.takes_turns) for each in trials] == [(0, True), (1, True)]
    assert any(each.takes_turns for each in state.trials if each.purpose == pb.PURPOSE_SEARCH)
    assert warmup_count(state) > 1
    # Its window is 60 s, whatever the time for which it was alive.
    assert 60 < Budget(state).baseline_seconds < 70


def filling_the_memory(trial):
    as_a_server(trial)
    trial.execution.peak_memory_bytes = 1 << 40


@pytest.mark.parametrize(
    "changes",
    [
        {"overlap": False},
        {"load_command": ["wrk", "http://localhost:8080/"], "first_port": 8080},
        {"tamper": filling_the_memory},
    ],
)
def test_servers_that_would_share_a_port_or_lack_memory_run_one_by_one(changes):
    assert not any(each.takes_turns or each.subject_index for each in tuned(**changes).trials)


@pytest.mark.parametrize(
    ("sharing", "prepare", "cause"),
    [
        ({}, [], None),
        ({"written_paths": ["logs/access.log"]}, [], "it writes logs/access.log"),
        ({"called_addresses": ["port 5432"]}, [], "it connects to port 5432"),
        ({"incomplete": True}, [], "couldn't be recorded"),
        ({}, ["./reset"], "its prepare command"),
    ],
)
def test_without_the_owners_word_the_probe_decides(sharing, prepare, cause):
    def record(trial):
        as_a_server(trial)
        trial.execution.sharing.CopyFrom(Sharing(**sharing))

    state = tuned(record, overlap=None, prepare=prepare)
    assert any(each.takes_turns for each in state.trials) == (cause is None)
    assert cause is None or cause in render(obstacle(state))


def test_a_batch_job_is_refused_an_overlap():
    with pytest.raises(InputError, match="only servers"):
        simulate(Subject(), seed=1, command={"overlap": True})


def test_a_saturating_load_warms_one_server_at_a_time():
    def saturated(trial):
        as_a_server(trial)
        trial.execution.window.cpu_seconds = 60 * Subject().profile.cpu_count

    assert warmup_count(tuned(saturated)) == 1
