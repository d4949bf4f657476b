import os
from pathlib import Path

import pytest

from groningen.errors import InputError
from groningen.rpc.service_context import Isolation, Offer
from groningen.services.executor.isolation import loop as loop_module
from groningen.services.executor.isolation import rounds
from groningen.services.executor.isolation.loop import AllocationLoop
from groningen.services.executor.isolation.topology import own_cgroups
from groningen.v1.executor_pb2 import TrialSpec
from tests.conftest import unavailable
from tests.isolation.laid_out_host import CPU_COUNT, LaidOutHost


@pytest.fixture
def host(tmp_path, monkeypatch):
    # Tests run the rounds themselves.
    monkeypatch.setattr(loop_module, "ROUND_SECONDS", 3600)
    return LaidOutHost(tmp_path / "host", monkeypatch)


@pytest.fixture
async def open_loop(host):
    """On the laid-out host."""
    loops = []

    def open_one(allocator="", cores=range(CPU_COUNT), **defaults):
        offer = Offer(isolation=Isolation(allocator, frozenset(cores), **defaults))
        loops.append(AllocationLoop(offer, host.root))
        return loops[-1]

    yield open_one
    for each in loops:
        await each.close()


@pytest.fixture
def answer_with(open_loop, monkeypatch):
    """Gives a loop, and a function that runs a round in which its allocator gives that answer."""
    answers = [({}, [], [])]
    monkeypatch.setattr(rounds, "open_allocator", lambda *_: lambda *_: answers[-1])
    loop = open_loop("scripted")

    async def run(allocations, anomalies=(), metrics=()):
        answers.append((allocations, anomalies, metrics))
        await loop.run_round()
        answers.pop()
        return loop.error

    return loop, run


@pytest.fixture
def admit():
    async def admit_one(loop, number, **size):
        trial = {"pipeline_id": "p", "number": number}
        return await loop.admit(TrialSpec(trial=trial, config={"placement": size}))

    return admit_one


@pytest.fixture
async def real_cgroups():
    """Gives a function that lists the cgroups of a process. None of ours may be left."""
    if len(os.sched_getaffinity(0)) < 2:
        unavailable("a second CPU")
    try:
        await AllocationLoop(Offer(isolation=Isolation("none"))).close()
    except InputError:
        unavailable("the privilege to create cgroups")

    def made_by(pid):
        parents = own_cgroups(Path("/")).values()
        return [each for parent in parents for each in parent.glob(f"groningen-{pid}-*")]

    yield made_by
    assert made_by(os.getpid()) == []
