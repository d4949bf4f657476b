"""`groningen launch`, by itself."""

import contextlib
import json
import math
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from groningen.hotspot import instrumentation
from groningen.launcher.files import InvalidSettingsError, SubjectFiles
from groningen.launcher.start import applied
from groningen.v1.jvm_pb2 import ExperimentArgs, JvmProfile, LaunchTerms
from groningen.v1.launch_pb2 import LaunchReport
from tests.support.canaries import OWN_FLAGS, free_ports, get
from tests.support.processes import GRONINGEN, write_script
from tests.support.waiting import wait_until


def original_schema():
    file = descriptor_pb2.FileDescriptorProto(name="original.proto", syntax="proto2")
    message = file.message_type.add(name="ExperimentArgs")
    for number, name in enumerate(["args", "master_serving_address", "tuned_arg", "pipeline_id"]):
        label = "LABEL_REPEATED" if name == "tuned_arg" else "LABEL_OPTIONAL"
        message.field.add(name=name, number=number + 1, type="TYPE_STRING", label=label)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("ExperimentArgs"))


def write_as_the_original(files):
    written = original_schema()(args="-Xmx40m", tuned_arg=[r"-Xmx\d+[bBkKmMgG]?"])
    files.settings.write_bytes(written.SerializeToString())


def settings(seconds=600, flags=("-Xmx40m",), **terms):
    return ExperimentArgs(
        args=" ".join(flags),
        flags=flags,
        tuned_arg=[r"-Xmx\S+"],
        pipeline_id="p",
        terms=LaunchTerms(
            trial_folder="0.trial-a", expire_unix_seconds=time.time() + seconds, **terms
        ),
    )


@pytest.fixture
def files(tmp_path):
    made = SubjectFiles(tmp_path / "0")
    made.trial_folder("a").mkdir()
    return made


def launch_command(files, *command, options=()):
    return [GRONINGEN, "launch", *options, "--settings", files.settings, "--", *command]


@pytest.fixture
def echoed(files, tmp_path):
    """Launches a `java` that prints its arguments; gives them, and the launcher's own words."""
    java = write_script(tmp_path / "java", 'echo "$@"')

    def run():
        command = launch_command(files, java, "-Xmx1g", "Main", "-Xmx2g")
        result = subprocess.run(command, capture_output=True, text=True, check=True)
        return result.stdout.strip(), result.stderr

    return run


@contextlib.contextmanager
def launched(files, *command, options=()):
    args = launch_command(files, *command, options=options)
    with subprocess.Popen(args, stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.terminate()


def test_the_flags_replace_the_commands_own_copies_but_not_its_programs_arguments(files, echoed):
    files.write_settings(settings())
    assert echoed() == ("-Xmx40m Main -Xmx2g", "")


def test_our_file_reads_under_the_originals_schema(files):
    files.write_settings(settings())
    read = original_schema().FromString(files.settings.read_bytes())
    assert (read.args, read.tuned_arg, read.pipeline_id) == ("-Xmx40m", [r"-Xmx\S+"], "p")


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda files: files.settings.unlink(), ""),
        (lambda files: files.write_settings(settings(-1)), "expired"),
        (lambda files: files.settings.write_text("-Xmx40m\n"), "damaged"),
        (lambda files: files.write_settings(settings(flags=["Other"])), "other than flags"),
        (lambda files: (files.settings.unlink(), os.mkfifo(files.settings)), "damaged"),
        (write_as_the_original, "no deadline"),
        (lambda files: files.write_settings(ExperimentArgs(flags=["-Xmx40m"])), "damaged"),
        (lambda files: files.write_settings(settings(math.inf)), "no deadline"),
        (lambda files: files.trial_folder("a").rmdir(), "can't be written"),
    ],
)
def test_with_no_settings_to_trust_it_starts_on_its_own_flags(files, echoed, spoil, words):
    files.write_settings(settings())
    spoil(files)
    arguments, said = echoed()
    assert arguments == "-Xmx1g Main -Xmx2g"
    assert words in said
    assert bool(said) == bool(words)


def test_every_cut_and_every_flipped_bit_is_noticed(files):
    files.write_settings(settings())
    whole = files.settings.read_bytes()
    flipped = [
        whole[:at] + bytes([whole[at] ^ 1 << bit]) + whole[at + 1 :]
        for at in range(len(whole))
        for bit in range(8)
    ]
    for data in [whole[:length] for length in range(len(whole))] + flipped:
        files.settings.write_bytes(data)
        with pytest.raises(InvalidSettingsError):
            files.read_settings()


@pytest.mark.parametrize(
    ("command", "expected", "in_environment"),
    [
        ("java -Xmx1g -jar a.jar", "java -Xmx40m -jar a.jar", False),
        ("java -jar -Xmx1g a.jar", "java -Xmx40m -jar a.jar", False),
        ("java -cp lib -Xmx1g -m a/Main -Xmx2g", "java -cp lib -Xmx40m -m a/Main -Xmx2g", False),
        ("java -Xmx1g @options Main", "java @options Main", True),
        ("./start.sh -Xmx1g", "./start.sh -Xmx1g", True),
    ],
)
def test_the_flags_go_where_they_are_sure_to_win(command, expected, in_environment):
    args, environment = applied(command.split(), {}, settings(), "/logs")
    assert " ".join(args) == expected
    assert ("-Xmx40m" in environment.get("_JAVA_OPTIONS", "")) == in_environment


def test_a_trials_files_are_private_and_the_services_own_keep_their_mode(files, java, tmp_path):
    (tmp_path / "options").write_text("-Ddb.password=swordfish")
    logging = instrumentation.to_files(Path("{folder}"), JvmProfile(unified_logging=True))
    files.write_settings(settings(instrumentation=logging))
    own = tmp_path / "own.log"
    command = launch_command(files, java, f"@{tmp_path}/options", f"-Xlog:gc:{own}", "-version")
    result = subprocess.run(command, capture_output=True, check=True, umask=0o022)
    run = files.trial_folder("a") / "run-1"
    assert "swordfish" in next(run.glob("vm-*.log")).read_text()
    assert len(list(run.iterdir())) == 3
    modes = {each.stat().st_mode & 0o777 for each in (files.settings, files.status, *run.iterdir())}
    assert (modes, run.stat().st_mode & 0o777, own.stat().st_mode & 0o777) == (
        {0o600},
        0o700,
        0o644,
    )
    said = result.stdout + result.stderr + files.status.read_bytes() + (run / "report").read_bytes()
    assert b"swordfish" not in said


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_what_root_writes_belongs_to_the_services_user(files):
    files.status.touch()
    os.chown(files.status, 1234, -1)
    files.expire()
    files.make_folder(folder := files.trial_folder("b"))
    assert {files.settings.stat().st_uid, folder.stat().st_uid} == {1234}


def test_it_stays_the_parent_and_restarts_the_jvm_at_its_deadline(files, java, server):
    files.write_settings(settings())
    port = free_ports(1)
    with launched(files, java, *OWN_FLAGS, *server, str(port)) as launcher:
        wait_until(lambda: "-Xmx40m" in (get(port, "/flags") or ""))
        files.write_settings(settings(0.3))
        wait_until(lambda: (get(port, "/flags") or "").split() == OWN_FLAGS)
        assert [each.name() for each in psutil.Process(launcher.pid).children()] == ["java"]
    assert launcher.returncode == 128 + signal.SIGTERM
    assert get(port, "/flags") is None


def test_a_jvm_that_keeps_failing_in_a_trial_gets_its_own_flags(files, tmp_path):
    java = write_script(tmp_path / "java", 'echo "$@"; [ "$1" = -Xmx1g ]')
    files.write_settings(settings(max_restart_count=2))
    command = launch_command(files, java, "-Xmx1g", "Main")
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stdout.splitlines() == ["-Xmx40m Main"] * 3 + ["-Xmx1g Main"]


@pytest.mark.parametrize(("body", "status"), [("exit 3", 3), ("kill -KILL $$", -signal.SIGKILL)])
def test_its_end_is_the_commands(files, body, status):
    assert subprocess.run(launch_command(files, "sh", "-c", body)).returncode == status


def test_signals_and_the_environment_reach_the_command(files):
    program = (
        "import json, os, signal\n"
        "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGQUIT, signal.SIGTERM])\n"
        "print(json.dumps(dict(os.environ)), flush=True)\n"
        "while True:\n"
        "    print(number := signal.sigwait([signal.SIGQUIT, signal.SIGTERM]).value, flush=True)\n"
        "    if number == signal.SIGTERM: raise SystemExit(9)\n"
    )
    with launched(files, sys.executable, "-c", program) as launcher:
        assert json.loads(launcher.stdout.readline()).items() >= os.environ.items()
        for number in (signal.SIGQUIT, signal.SIGTERM):
            launcher.send_signal(number)
            assert int(launcher.stdout.readline()) == number
        assert launcher.wait() == 9


def in_a_trial(files, program, **streams):
    files.write_settings(settings())
    return subprocess.run(launch_command(files, sys.executable, "-c", program), **streams)


def test_a_trials_output_arrives_whole_and_in_order(files, tmp_path):
    program = "import os\nfor n in range(20000): os.write(1 + n % 2, b'%d\\xff' % n)"
    pieces = [b"%d\xff" % n for n in range(20000)]
    apart = in_a_trial(files, program, capture_output=True)
    assert (apart.stdout, apart.stderr) == (b"".join(pieces[::2]), b"".join(pieces[1::2]))
    files.trial_folder("a").joinpath("run-1").rename(tmp_path / "first")
    with (tmp_path / "log").open("wb") as log:
        in_a_trial(files, program, stdout=log, stderr=log)
    assert (tmp_path / "log").read_bytes() == b"".join(pieces)


def test_failures_are_noted_without_secrets_though_the_output_cannot_be_written(files):
    text = (
        'Exception in thread "GET /?key=secret" a.Failure: secret\n'
        'Exception in thread "a" Exception in thread "b" a.B$C\n'
        "WARN io.netty.util.internal.OutOfDirectMemoryError: secret\n"
    )
    program = f"import os\nfor byte in {text.encode()!r}: os.write(2, bytes([byte]))"
    with open("/dev/full", "wb") as full:  # noqa: PTH123
        assert in_a_trial(files, program, stderr=full).returncode == 0
    report = files.read_status()
    assert report.direct_memory_error == "OutOfDirectMemoryError"
    assert report.uncaught_exceptions == {
        "a.Failure": 'Exception in thread "..." a.Failure',
        "a.B$C": 'Exception in thread "b" a.B$C',
    }


def test_a_stalled_reader_loses_nothing_and_does_not_hold_up_the_deadline(files, tmp_path):
    # More than one pipe holds, and less than two.
    body = f"""
        [ "$1" = -Xmx1g ] && {{ echo last; exit 5; }}
        seq 18000; touch {tmp_path}/written; exec sleep 600"""
    files.write_settings(settings())
    command = launch_command(files, write_script(tmp_path / "java", body), "-Xmx1g")
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as launcher:
        try:
            wait_until((tmp_path / "written").exists)
            files.expire()
            wait_until(lambda: (files.read_status() or LaunchReport()).exit_status == 5)
        finally:
            files.expire()
            output = launcher.stdout.read().decode()
    assert re.sub("groningen launch: .*\n", "", output).split() == [
        *map(str, range(1, 18001)),
        "last",
    ]
    assert launcher.returncode == 5


def test_it_imports_no_service_or_heavy_library(files):
    command = [sys.executable, "-X", "importtime", *launch_command(files, "true")]
    lines = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "groningen.launcher.supervision" in imported
    assert not imported & {"asyncio", "grpc", "numpy", "redis", "typer", "groningen.services"}


def test_a_hang_up_that_is_only_a_reload_leaves_the_deadline_in_force(files, tmp_path):
    body = 'trap "echo reloaded" HUP; echo "$1"; while :; do sleep 0.05; done'
    java = write_script(tmp_path / "java", body)
    files.write_settings(settings())
    with launched(files, java, "-Xmx1g", "Main", options=["--stop-timeout", "1"]) as launcher:
        assert launcher.stdout.readline() == b"-Xmx40m\n"
        launcher.send_signal(signal.SIGHUP)
        assert launcher.stdout.readline() == b"reloaded\n"
        files.expire()
        assert launcher.stdout.readline() == b"-Xmx1g\n"


def test_what_a_start_script_leaves_running_ends_with_the_launcher(files):
    files.write_settings(settings())
    with launched(files, "sh", "-c", "sleep 600 & echo $!; wait") as launcher:
        orphan = int(launcher.stdout.readline())
    assert not psutil.pid_exists(orphan)


def test_restoring_does_not_take_a_silent_launcher_for_a_stopped_one(files, tmp_path):
    files.write(files.status, LaunchReport(start_id="a", flags=["-Xmx40m"]).SerializeToString())
    os.utime(files.status, (0, 0))
    result = subprocess.run([GRONINGEN, "restore", tmp_path], capture_output=True, text=True)
    assert result.returncode == 1
    assert "NOT RESTORED: its launcher went silent" in result.stderr
