"""Reads a container's CPU, working set and throttling from its kubelet or the Metrics API."""

import asyncio
import contextlib
import time
from copy import deepcopy
from datetime import datetime
from typing import NamedTuple

from prometheus_client.parser import text_string_to_metric_families

from groningen.services.executor.drivers.kubernetes.api import ApiError
from groningen.services.executor.drivers.kubernetes.pod import Pod
from groningen.services.executor.drivers.kubernetes.workload import quantity
from groningen.v1.config_pb2 import USAGE_SOURCE_KUBELET, UsageSource
from groningen.v1.launch_pb2 import Usage

_CPU = "container_cpu_usage_seconds_total"
_WORKING_SET = "container_memory_working_set_bytes"
_PERIODS = "container_cpu_cfs_periods_total"
_THROTTLED = "container_cpu_cfs_throttled_periods_total"
_SERIES = tuple(f"{name}{{".encode() for name in (_CPU, _WORKING_SET, _PERIODS, _THROTTLED))
# Either source has a new figure every 10 to 60 s.
_STALE_SECONDS = 150
_PAGE_SECONDS = 20


class _Level(NamedTuple):
    cores: float
    memory_bytes: int
    # The share of its scheduling periods in which it hit its limit; None if that isn't known.
    throttled_share: float | None


class ContainerMeter:
    """Adds up a container's usage, assuming that each sampled rate lasts until the next sample."""

    def __init__(self, pod: Pod, source: UsageSource.ValueType) -> None:
        self._pod = pod
        self._read = self._from_kubelet if source == USAGE_SOURCE_KUBELET else self._from_api
        self._started = self._summed_at = time.monotonic()
        self._total = Usage()
        self._level: _Level | None = None
        self._level_at = 0.0
        # By the node's clock.
        self._sampled_at = 0.0
        self._counters: dict[str, float] = {}
        self._error = "it has no new figures for the pod"

    @property
    def problem(self) -> str:
        """Return why there are no fresh usage figures, or "" if there are."""
        is_fresh = self._level and time.monotonic() - self._level_at < _STALE_SECONDS
        return "" if is_fresh else f"its CPU and memory can't be read: {self._error}"

    def now(self) -> Usage:
        now, total = time.monotonic(), self._total
        seconds, self._summed_at = now - self._summed_at, now
        total.uptime_seconds = now - self._started
        if level := self._level:
            total.cpu_seconds += level.cores * seconds
            total.memory_bytes = level.memory_bytes
            if level.throttled_share is not None:
                total.throttled_seconds += level.throttled_share * seconds
        return deepcopy(total)

    async def keep_reading(self, seconds: float) -> None:
        while True:
            pause = seconds
            try:
                if level := await self._read():
                    self.now()
                    self._level, self._level_at = level, time.monotonic()
            except ApiError as error:
                self._error, pause = str(error), max(pause, error.retry_seconds)
            await asyncio.sleep(pause)

    async def _from_api(self) -> _Level | None:
        pod = self._pod
        path = f"/apis/metrics.k8s.io/v1beta1/namespaces/{pod.namespace}/pods/{pod.name}"
        sample = await pod.cluster.call("GET", path, None, 0)
        # The API repeats its last sample, also one of a container that has since been restarted.
        running = pod.state.container.get("state", {}).get("running", {})
        started = _seconds(running["startedAt"]) if running else 0
        if (taken := _seconds(sample["timestamp"])) <= max(started, self._sampled_at):
            return None
        self._sampled_at = taken
        for each in sample["containers"]:
            if each["name"] == pod.state.container_name:
                usage = each["usage"]
                return _Level(quantity(usage["cpu"]), round(quantity(usage["memory"])), None)
        return None

    async def _from_kubelet(self) -> _Level | None:
        """Return the usage since the kubelet's previous sample of this container, if any."""
        before, now = self._counters, await self._kubelets_counters()
        if not now.keys() >= {_CPU, _WORKING_SET} or now["time"] == before.get("time"):
            return None
        self._counters = now
        if now["id"] != before.get("id"):
            return None
        change = {name: max(0, value - before.get(name, 0)) for name, value in now.items()}
        share = change.get(_THROTTLED, 0) / (change.get(_PERIODS) or 1)
        return _Level(change[_CPU] / (change["time"] or 1), round(now[_WORKING_SET]), share)

    async def _kubelets_counters(self) -> dict[str, float]:
        """Fetch the container's counters, by its id, as the page also lists ended containers."""
        state, wanted = self._pod.state, []
        identity = state.container.get("containerID", "").rpartition("/")[2].encode()
        if not identity:
            return {}
        path = f"/api/v1/nodes/{state.pod['spec']['nodeName']}/proxy/metrics/cadvisor"
        async with contextlib.aclosing(self._pod.cluster.lines(path, _PAGE_SECONDS)) as page:
            async for lines in page:
                wanted += [each for each in lines if identity in each and each.startswith(_SERIES)]
        return {"id": hash(identity), **_counters_in(b"\n".join(wanted).decode())}


def _seconds(stamp: str) -> float:
    return datetime.fromisoformat(stamp).timestamp()


def _counters_in(page: str) -> dict[str, float]:
    """Parse one container's counters, ignoring child cgroups, which its own already includes."""
    samples = [each for family in text_string_to_metric_families(page) for each in family.samples]
    cgroups = {each.labels.get("id", "") for each in samples}
    # CRI-O names a container's monitor after it.
    own = min((each for each in cgroups if "conmon" not in each), key=len, default="")
    counters: dict[str, float] = {}
    for sample in (each for each in samples if each.labels.get("id", "") == own):
        counters[sample.name] = counters.get(sample.name, 0) + sample.value
        if sample.name == _CPU:
            counters["time"] = float(sample.timestamp or time.time())
    return counters
