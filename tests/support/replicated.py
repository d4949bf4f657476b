"""A Redis primary with replicas and a Sentinel on loopback, which can be made to fail over."""

import contextlib
import signal
import socket
import subprocess

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from groningen.store.embedded import server_command
from tests.support.faults import free_address
from tests.support.waiting import wait_until

PASSWORD = "the-redis-password"


class TcpRedis(contextlib.ExitStack):
    """One server, started with more lines of configuration."""

    def __init__(self, folder, *lines, password=PASSWORD, is_sentinel=False):
        super().__init__()
        self.address = free_address()
        self.port = int(self.address.partition(":")[2])
        self.url = f"redis://:{PASSWORD}@{self.address}"
        (folder := folder / f"redis-{self.port}").mkdir()
        own = ["bind 127.0.0.1", f"port {self.port}", f'requirepass "{password}"']
        if not is_sentinel:
            own += ["appendonly yes", "appendfsync always", 'save ""', f'masterauth "{password}"']
            own += ["repl-diskless-sync-delay 0"]
        (folder / "redis.conf").write_text("\n".join([*own, *lines]))
        command = [*server_command(), folder / "redis.conf", *["--sentinel"] * is_sentinel]
        self.process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        self.callback(self.process.wait)
        self.callback(self.process.kill)
        self.client = redis.Redis(
            "127.0.0.1", self.port, password=password, retry=Retry(NoBackoff(), 0)
        )
        self.callback(self.client.close)

    def __enter__(self):
        def answers():
            with contextlib.suppress(redis.RedisError):
                return self.client.ping()

        wait_until(answers)
        return self


class Replicated(contextlib.ExitStack):
    def __init__(self, folder, replica_count=1):
        super().__init__()
        self._folder = folder
        self.primary = self.enter_context(TcpRedis(folder))
        following = f"replicaof 127.0.0.1 {self.primary.port}"
        self.replicas = [
            self.enter_context(TcpRedis(folder, following)) for _ in range(replica_count)
        ]
        self.primary.client.publish("a write", "for the replicas to confirm")
        wait_until(lambda: self.primary.client.wait(replica_count, 20) == replica_count)

    def start_sentinel(self, down_milliseconds=500):
        """Start a Sentinel, and return a URL that lists it after one that is down."""
        lines = [
            f"sentinel monitor store 127.0.0.1 {self.primary.port} 1",
            f"sentinel auth-pass store {PASSWORD}",
            f"sentinel down-after-milliseconds store {down_milliseconds}",
        ]
        self.sentinel = self.enter_context(TcpRedis(self._folder, *lines, is_sentinel=True))
        wait_until(lambda: len(self.sentinel.client.sentinel_slaves("store")) == len(self.replicas))
        down = self.enter_context(socket.socket())
        down.bind(("127.0.0.1", 0))
        hosts = f"127.0.0.1:{down.getsockname()[1]},{self.sentinel.address}"
        return f"redis+sentinel://:{PASSWORD}@{hosts}/store?sentinel_password={PASSWORD}"

    def fail_over(self, how):
        """Kill or freeze the primary, or with "switch" have Sentinel replace a healthy one."""
        if how == "switch":
            self.sentinel.client.execute_command("SENTINEL", "FAILOVER", "store")
        else:
            self.primary.process.send_signal(signal.SIGKILL if how == "kill" else signal.SIGSTOP)

    def has_failed_over(self):
        return any(each.client.info("replication")["role"] == "master" for each in self.replicas)
