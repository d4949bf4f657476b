"""Detecting a run that did different work, or handed its work to another process."""

import os
import socket
import subprocess
import sys

import pytest

from groningen.formatting.reasons import render
from groningen.gclog import summarize_files
from groningen.processes.sockets import called_processes
from groningen.scoring.same_work import shortfall_after_first, work_difference
from groningen.services.console.conductor.start_scripts import launch_difference
from groningen.sizes import MIB
from groningen.v1.trial_pb2 import Execution, Trial


def trial(allocated_mib, **flags):
    run = {"tuned": True, "effective_flags": flags}
    logs = {1: {"allocated_bytes": allocated_mib * MIB}}
    return Trial(execution={"runs": [run]}, gc_summaries=logs)


@pytest.mark.parametrize(
    ("candidate", "is_same"),
    [
        (trial(920), True),
        (trial(1250, UseZGC="true"), True),
        (trial(700), False),
        (trial(700, UseCompactObjectHeaders="true"), True),
        (trial(400, UseCompactObjectHeaders="true"), False),
        (trial(3000), False),
    ],
)
def test_only_smaller_objects_excuse_a_much_smaller_allocation(candidate, is_same):
    found = work_difference([trial(1000), trial(1010), trial(1005)], candidate)
    assert (not found) if is_same else "and the baseline 1,005 MiB" in render(found)


def test_a_jvm_that_was_too_brief_to_be_surveyed_is_no_other_launch():
    plain = Execution(processes=[{"name": "Job", "java": "java"}])
    assert not launch_difference(plain, Execution(runs=[{"main": "Job"}]))
    assert "no JVM" in render(launch_difference(plain, Execution()))


def test_a_first_run_on_a_cold_host_did_no_more_work():
    later = [Execution(cpu_seconds=1.4, system_seconds=0.4)] * 2
    assert not shortfall_after_first(Execution(cpu_seconds=4.1, system_seconds=3), later)
    found = shortfall_after_first(Execution(cpu_seconds=4.1, system_seconds=0.4), later)
    assert "3.70 s" in render(found)


@pytest.mark.parametrize("collector", ["Serial", "Parallel"])
def test_a_small_young_generation_hides_no_allocation(collector, java, job, tmp_path):
    def allocated(*flags):
        log = tmp_path / f"{len(flags)}.log"
        options = [f"-XX:+Use{collector}GC", f"-Xlog:gc*:file={log}", *flags]
        subprocess.run([java, *options, *job, "5", "200"], check=True)
        return summarize_files([log]).allocated_bytes

    assert allocated("-Xmn2m") == pytest.approx(allocated(), rel=0.05)


@pytest.mark.parametrize(
    ("family", "address"), [(socket.AF_UNIX, ""), (socket.AF_INET, ("127.0.0.1", 0))]
)
def test_the_process_at_the_other_end_of_a_connection_is_found(family, address):
    with socket.socket(family) as server:
        server.bind(address)
        server.listen()
        call = f"(s := socket.socket({int(family)})).connect({server.getsockname()!r})"
        command = [sys.executable, "-c", f"import socket; {call}; s.recv(1)"]
        with subprocess.Popen(command) as client, server.accept()[0]:
            assert called_processes([client.pid]) == {os.getpid()}
