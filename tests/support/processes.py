"""Runs the `groningen` command as a user does, and finds what it leaves running."""

import contextlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import psutil

from tests.support.waiting import wait_until

GRONINGEN = str(Path(sys.executable).with_name("groningen"))
# Memory is all but free of noise, so with no guardrail on time the outcome is certain.
QUIET_GOAL = ["--goal", "footprint", "--guardrail", "wall_time=off"]


def groningen(*args, cwd, env=None, stdin=subprocess.DEVNULL):
    command = [GRONINGEN, *map(str, args)]
    environment = os.environ | (env or {})
    return subprocess.run(
        command, cwd=cwd, env=environment, stdin=stdin, capture_output=True, text=True
    )


def verdict_of(result):
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def write_script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)


def running_in(folder):
    """Return the live processes whose working directory is in the folder."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if Path(process.cwd()).is_relative_to(folder) and process.status() != "zombie":
                found.append(process)
    return found


class Servers(contextlib.ExitStack):
    """`groningen serve` processes, each with a log in the folder."""

    def __init__(self, folder, redis_url, env=None):
        super().__init__()
        self._folder = folder
        self._env = os.environ | ({"GRONINGEN_REDIS": redis_url} if redis_url else {}) | (env or {})
        self._logs = {}

    def start(self, names, *options):
        """Start `groningen serve` with the space-separated service names, or all if empty."""
        log = self._folder / f"{names.replace(' ', '-') or 'all'}-{len(self._logs)}.log"
        with log.open("w") as file:
            command = [GRONINGEN, "serve", *names.split(), *map(str, options)]
            process = subprocess.Popen(command, cwd=self._folder, env=self._env, stderr=file)
        self._logs[process] = log
        self.callback(process.wait)
        self.callback(process.terminate)
        return process

    def log(self, process):
        return self._logs[process].read_text()

    def address(self, process):
        """Wait until the process is serving, and return its address."""

        def announced():
            text = self.log(process)
            assert process.poll() is None, text
            return re.search(r'Serving [a-z, ]* at ([^\s"]+)["\n]', text)

        return wait_until(announced)[1]
