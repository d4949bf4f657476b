"""Commands whose output, disk, Redis or collector fails."""

import os
import signal
import socket
import subprocess
import sys

import psutil
import pytest

from groningen.cli.running import report_files
from groningen.client import archive_file
from groningen.errors import InputError
from groningen.v1.archive_pb2 import ArchiveRecord
from tests.support.disk import fill
from tests.support.processes import GRONINGEN, Servers, running_in
from tests.support.waiting import PATIENCE_SECONDS

HANGING = """
import asyncio, os, signal, sys, threading
from groningen import deadline
from groningen.cli.running.lifetime import run_until_signal

async def work():
    os.kill(os.getpid(), signal.SIGTERM)
    threading.Event().wait()

deadline.SHUTDOWN_SECONDS = 0.1
run_until_signal(work(), "groningen")
"""


@pytest.mark.parametrize(
    ("redirection", "words"),
    [
        (">&-", "error: can't write to the standard output: Bad file descriptor\n"),
        (
            "> /dev/full",
            "error: can't write to the standard output: the disk of /dev/full is full\n",
        ),
        ("> /dev/full 2>&-", ""),
        ("", ""),
    ],
)
def test_an_output_that_takes_nothing_gives_no_traceback(redirection, words):
    reader, writer = os.pipe()
    os.close(reader)
    command = ["/bin/sh", "-c", f'"$0" --version {redirection}', GRONINGEN]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (result.returncode, result.stderr) == (1, words)


def test_a_full_disk_is_named_for_a_report_and_an_export(small_disk):
    fill(small_disk)
    words = f"the disk of {small_disk} is full"
    with pytest.raises(InputError, match=words):
        report_files.write(small_disk / "report.md", "text")
    with pytest.raises(InputError, match=words), archive_file.writing(small_disk / "e") as write:
        write(ArchiveRecord(group_index=1))


def test_a_shutdown_that_hangs_is_cut_short():
    command = [sys.executable, "-c", HANGING]
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    assert result.returncode == 128 + signal.SIGTERM
    assert result.stderr == "The shutdown hangs, and is cut short.\n"


@pytest.mark.slow
def test_serve_ends_though_its_redis_is_frozen_and_its_collector_hangs(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as collector:
        endpoint = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.getsockname()[1]}"}
        with Servers(tmp_path, None, endpoint) as servers:
            process = servers.start("", "--port", 0)
            servers.address(process)
            children = psutil.Process(process.pid).children(recursive=True)
            next(each for each in children if each.name().endswith("-server")).suspend()
            process.terminate()
            assert process.wait(PATIENCE_SECONDS) == 0
    assert "Traceback" not in servers.log(process)
    assert running_in(tmp_path) == []
