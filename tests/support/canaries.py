"""A service of several JVMs under a real supervisord, and a client that watches it from outside."""

import contextlib
import http.client
import random
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from groningen.v1.config_pb2 import PipelineConfig
from tests.support.processes import GRONINGEN
from tests.support.waiting import wait_until

OWN_FLAGS = ["-Xmx96m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
# See Server.java.
NEVER_READY, LEAKING, FAILING = (f"-XX:MaxTenuringThreshold={n}" for n in (1, 2, 3))
SHRUNK, SOME_204, SOME_304, SOME_503 = (f"-XX:MaxTenuringThreshold={n}" for n in (4, 5, 6, 7))
FROZEN, FREEZING, OUT_OF_DIRECT_MEMORY = (f"-XX:MaxTenuringThreshold={n}" for n in (8, 9, 10))
LOSING_A_THREAD = "-XX:MaxTenuringThreshold=11"


def get(port, path, host="127.0.0.1"):
    """Return the body of a successful response, or None."""
    connection = http.client.HTTPConnection(host, port, timeout=5)
    with contextlib.closing(connection), contextlib.suppress(OSError, http.client.HTTPException):
        connection.request("GET", path)
        answer = connection.getresponse()
        return answer.read().decode() if answer.status == 200 else None


def free_ports(count):
    """Return the first of `count` consecutive free ports, below the ephemeral range."""
    while True:
        first = random.SystemRandom().randrange(20000, 32000)
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            for port in range(first, first + count):
                stack.enter_context(socket.create_server(("127.0.0.1", port)))
            return first


class Service:
    def __init__(self, folder, count, java, arguments, flags=OWN_FLAGS):
        """Each JVM gets its port as one more argument after `arguments`."""
        self.count, self.settings, self.first_port = count, folder / "settings", free_ports(count)
        self._folder, self._flags = folder, flags
        self._command = [java, *flags, *arguments]
        # A test's folder is too long for a socket's name.
        self._socket = Path(tempfile.mkdtemp(), "supervisor.sock")
        self._file = folder / "supervisord.conf"
        self.control = [str(Path(sys.executable).with_name("supervisorctl")), "-c", str(self._file)]

    def __enter__(self):
        self.settings.mkdir()
        self._file.write_text(self._configuration())
        supervisord = Path(sys.executable).with_name("supervisord")
        self._process = subprocess.Popen([supervisord, "-c", self._file], cwd=self._folder)
        try:
            wait_until(self.is_restored)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        self._process.terminate()
        self._process.wait()
        shutil.rmtree(self._socket.parent)

    def get(self, index, path):
        return get(self.first_port + index, path)

    def flags(self, index):
        """Return the flags that the JVM itself reports, or [] while it is down."""
        return (self.get(index, "/flags") or "").split()

    def is_restored(self):
        return all(self.flags(index) == self._flags for index in range(self.count))

    def start_count(self, index):
        return (self._folder / f"{index}.log").read_text().count("Listening")

    def config(self, *, by_command=True, **sections):
        restart = [*self.control, "restart", "canary-{index}"] if by_command else []
        defaults = {
            "managed": {"settings_directory": str(self.settings), "restart_command": restart},
            "server": {
                "first_port": self.first_port,
                "ready": {"http_url": "http://127.0.0.1:{port}/health"},
                "ready_timeout": {"seconds": 30},
                "max_warmup": {},
                "window": {"seconds": 1},
                "poll_interval": {"nanos": 200_000_000},
            },
            "subjects": {"count": self.count},
        }
        merged = {name: defaults.get(name, {}) | each for name, each in sections.items()}
        return PipelineConfig(**defaults | merged)

    def _configuration(self):
        text = (
            f"[supervisord]\nnodaemon=true\nsilent=true\nlogfile={self._folder}/supervisord.log\n"
            f"[unix_http_server]\nfile={self._socket}\n"
            f"[supervisorctl]\nserverurl=unix://{self._socket}\n"
            "[rpcinterface:supervisor]\n"
            "supervisor.rpcinterface_factory=supervisor.rpcinterface:make_main_rpcinterface\n"
        )
        for index in range(self.count):
            launch = [GRONINGEN, "launch", "--settings", str(self.settings / str(index)), "--"]
            command = shlex.join([*launch, *self._command, str(self.first_port + index)])
            text += (
                f"[program:canary-{index}]\ncommand={command}\nautorestart=true\nstartsecs=0\n"
                f"redirect_stderr=true\nstdout_logfile={self._folder}/{index}.log\n"
            )
        return text


class Traffic:
    """Sends requests to each subject in turn, and notes the fewest that ever served at once."""

    def __init__(self, service, pause_seconds=0.03):
        self.min_serving = service.count
        self.round_count = 0
        self._service, self._pause_seconds = service, pause_seconds
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._send)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *exception):
        self._stopping.set()
        self._thread.join()

    def _send(self):
        indexes = range(self._service.count)
        while not self._stopping.is_set():
            down = [index for index in indexes if not self._service.get(index, "/work")]
            # One that is still down now was down when the last was asked.
            down = [index for index in down if not self._service.get(index, "/work")]
            self.min_serving = min(self.min_serving, self._service.count - len(down))
            self.round_count += 1
            time.sleep(self._pause_seconds)
