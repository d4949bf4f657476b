"""What a probe records of the files, ports and locks that a real process uses."""

import os
import shutil
import socket
import sys
from pathlib import Path

import pytest

from groningen.processes import seccomp
from groningen.services.executor.drivers.command.driver import CommandDriver
from groningen.services.executor.drivers.command.private_paths import PrivatePaths
from groningen.v1 import trial_pb2 as pb
from groningen.v1.executor_pb2 import TrialSpec
from groningen.v1.work_pb2 import Sharing
from tests.support.processes import write_script
from tests.support.simulation import make_config

pytestmark = pytest.mark.skipif(not seccomp.is_supported(), reason="no seccomp notification")


@pytest.fixture
def probe(tmp_path):
    (work := tmp_path / "work").mkdir()
    (work / "input").touch()

    async def run(*args):
        config = make_config(command={"args": args, "working_directory": str(work)})
        spec = TrialSpec(trial={"purpose": pb.PURPOSE_PROBE}, config=config, records_sharing=True)
        subject = await CommandDriver(tmp_path).start(spec, lambda *news: None)
        await subject.wait(60)
        await subject.restore()
        execution = subject.collect()
        assert execution.exit_status == 0, execution.stderr_tail
        assert execution.HasField("sharing")
        return execution

    return run


def python(code):
    return sys.executable, "-BS", "-c", f"import fcntl, os, socket\n{code}"


async def test_a_jvm_that_only_computes_shares_nothing_and_has_the_hosts_speed(probe, java, job):
    execution = await probe(java, *job)
    assert execution.sharing == Sharing()
    assert 0 < execution.reference_loop_seconds < 0.01


async def test_what_is_private_to_a_run_is_not_shared(probe):
    code = """
open("input").read(); open("/dev/null", "w"); os.makedirs(".", exist_ok=True)
os.mkdir(folder := f"/tmp/job{10**18 + int.from_bytes(os.urandom(7))}", 0o700)
open(f"{folder}/part", "w"); os.rename(f"{folder}/part", f"{folder}/whole")
os.unlink(f"{folder}/whole"); os.rmdir(folder)
own = socket.create_server(("127.0.0.1", 0)); socket.create_connection(own.getsockname())
"""
    assert (await probe(*python(code))).sharing == Sharing()


async def test_a_folder_that_is_named_by_a_long_id_is_shared(probe):
    code = f"os.mkdir(folder := '/tmp/export-' + str(10**18 + {os.getpid()})); os.rmdir(folder)"
    assert (await probe(*python(code))).sharing.written_paths == [
        f"/tmp/export-{10**18 + os.getpid()}"
    ]


async def test_brief_writes_locks_and_ports_are_recorded(probe):
    with socket.create_server(("127.0.0.1", 0)) as service:
        port = service.getsockname()[1]
        code = f"""
os.mkdir("out"); os.chdir("out"); open(b"r\\xe9port", "w").close(); os.chdir("..")
fcntl.flock(open("input"), fcntl.LOCK_EX); os.rename("input", "done")
socket.create_connection(("127.0.0.1", {port}))
socket.socket(type=socket.SOCK_DGRAM).bind(("127.0.0.1", {port}))
"""
        assert (await probe(*python(code))).sharing == Sharing(
            written_paths=["out", "out/r\ufffdport", "done", "input"],
            locked_paths=["input"],
            bound_addresses=[f"port {port}"],
            called_addresses=[f"port {port}"],
        )


async def test_a_setuid_program_that_lost_its_privileges_loses_the_probe(
    probe, tmp_path, monkeypatch
):
    if os.geteuid() == 0:
        # The keeper then lacks the capability that lets it install a filter and change nothing.
        dropping = f'exec setpriv --bounding-set -sys_admin {sys.executable} "$@"'
        monkeypatch.setattr(sys, "executable", write_script(tmp_path / "python", dropping))
    program = shutil.copy(shutil.which("true"), tmp_path / "true")
    program.chmod(0o4755)
    execution = await probe("sh", "-c", f"{program}; true")
    assert (execution.ending, execution.sharing.privileged_program) == (
        pb.ENDING_LOST,
        str(program),
    )


@pytest.mark.parametrize(
    ("path", "exclusive_mode", "is_private"),
    [
        ("/tmp/tomcat.8080.4611686018427387904", 0o700, True),
        ("/tmp/tmp.Xa3kQz91Lp", 0o600, True),
        ("/tmp/sqlite-0b1e4c9a-7d2f-4e61-9a3b-5c8d7e6f1a20.so", None, True),
        ("/srv/work-41234/log", None, True),
        ("/srv/work-412345/log", None, False),
        ("/tmp/job.locked", 0o600, False),
        ("/tmp/report-1767225600000", 0o600, False),
        ("/tmp/report-20261231034500123", 0o600, False),
        ("/srv/cache/4611686018427387904", None, False),
        ("/dev/shm/counters", None, False),
        ("/tmp/rows4611686018427387904.tmp", 0o666, True),
        ("/tmp/rows4611686018427387904.csv", None, False),
        ("/srv/export-4611686018427387904", 0o700, False),
        ("/tmp/export-1234567890123456789", 0o700, False),
    ],
)
def test_only_a_random_name_or_the_own_port_is_private(tmp_path, path, exclusive_mode, is_private):
    private = PrivatePaths(
        tmp_path, ["/tmp"], port=41234, given_text="java Export 1234567890123456789"
    )
    private.note_creation(Path(path), exclusive_mode)
    assert (Path(path) in private) == is_private
