"""Users' allocators, in their own processes, on a fake /proc and /sys."""

from pathlib import Path

import pytest

from groningen.errors import InputError
from groningen.services.executor.isolation import rounds

EXAMPLE = Path(__file__).parents[2] / "examples/allocator.py"


async def test_the_example_gives_cores_and_cache_before_the_start(host, open_loop, admit):
    loop = open_loop(f"{EXAMPLE}:CacheSplitter")
    task = await admit(loop, 1, cpu_count=2)
    assert (loop.error, task.allocations["cpuset_cpus"]) == ("", "3,11")
    assert host.rdt_groups()["trials"][0] == "L3:0=ffc00;1=ffc00"
    assert task.confinement.group_files[-1].parent.parent == host.resctrl


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("1 / 0", "raised ZeroDivisionError: division by zero (bad.py:3)"),
        ("threading.Event().wait()", "gave no answer within 0.2 s"),
        ("os._exit(1)", "has died"),
        ("return 7", "7 is not (allocations, anomalies, metrics)"),
        ("return {'other': {}}, [], []", "'other' is not a task"),
        ("return {}, ['loud'], []", "'loud' is not an Anomaly"),
    ],
)
async def test_a_fault_is_reported_once_and_trials_go_on(
    open_loop, admit, tmp_path, monkeypatch, caplog, body, message
):
    if "wait" in body:
        monkeypatch.setattr(rounds, "PLUGIN_SECONDS", 0.2)
    file = tmp_path / "bad.py"
    file.write_text(f"import os, threading\ndef allocate(platform, tasks_data):\n    {body}\n")
    loop = open_loop(f"{file}:allocate")
    task = await admit(loop, 1, cpu_count=2)
    assert task.allocations["cpu_quota"] == 2 / 16
    await loop.release(task)
    assert message in loop.error
    assert caplog.text.count(message) == 1


@pytest.mark.parametrize(
    ("name", "words"), [("core", "takes cores, none or"), ("absent.py:A", "can't be loaded")]
)
def test_one_that_cant_be_loaded_is_refused(open_loop, name, words):
    with pytest.raises(InputError, match=words):
        open_loop(name)
