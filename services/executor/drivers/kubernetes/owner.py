"""Manages the Job that owns a canary pod, so that the pod is deleted if the executor dies.

A pod's own deadline can't be extended, but a finished Job's time to live can. The Job has no
completions, so it finishes at once, and its controller then leaves its pods alone. It also gives
the pod a controller, without which `kubectl drain` would stop at it.
"""

import asyncio
import contextlib
import logging
import math
import time

from groningen.errors import MeasurementError
from groningen.services.executor.drivers.kubernetes.api import ApiError, Cluster, Json

RESOURCE, GROUP = "jobs", "batch"
# How long a canary lives after its executor last renewed the Job.
LAPSE_SECONDS = 120
_RENEWAL_COUNT = 8
_POLL_SECONDS = 0.05
_DELETING_SECONDS = 2

log = logging.getLogger(__name__)


def jobs_path(namespace: str) -> str:
    return f"/apis/{GROUP}/v1/namespaces/{namespace}/{RESOURCE}"


def job_manifest(pod: Json) -> Json:
    """Return the Job that will own a pod. It copies the pod's spec only to pass admission."""
    labels, spec = pod["metadata"]["labels"], pod["spec"] | {"restartPolicy": "Never"}
    template = {
        "metadata": {k: pod["metadata"][k] for k in ("labels", "annotations")},
        "spec": spec,
    }
    counts = {"completions": 0, "parallelism": 0, "ttlSecondsAfterFinished": LAPSE_SECONDS}
    return {
        "apiVersion": f"{GROUP}/v1",
        "kind": "Job",
        "metadata": {"name": pod["metadata"]["name"], "labels": labels},
        "spec": counts | {"template": template},
    }


class Owner:
    def __init__(self, cluster: Cluster, namespace: str, pod: Json) -> None:
        self._cluster = cluster
        self._manifest = job_manifest(pod)
        self._jobs_path = jobs_path(namespace)
        self._path = f"{self._jobs_path}/{pod['metadata']['name']}"
        self._finished = 0.0

    async def create(self, seconds: float) -> Json:
        """Create the Job, and return its owner reference. Raises ApiError or MeasurementError."""
        await self._cluster.create(self._jobs_path, self._manifest)
        started = time.monotonic()
        while (
            "completionTime" not in (job := await self._cluster.call("GET", self._path))["status"]
        ):
            if (waited := time.monotonic() - started) > seconds:
                raise MeasurementError(
                    f"the Job that is to own its pod didn't finish in {seconds:g} s"
                )
            await asyncio.sleep(max(_POLL_SECONDS, waited / 4))
        self._finished = time.monotonic()
        names = {"name": job["metadata"]["name"], "uid": job["metadata"]["uid"]}
        return {"apiVersion": f"{GROUP}/v1", "kind": "Job", "controller": True} | names

    async def keep_alive(self) -> None:
        while True:
            await asyncio.sleep(LAPSE_SECONDS / _RENEWAL_COUNT)
            try:
                await self.renew()
            except ApiError as error:
                log.info("The life of %s can't be extended: %s", self._path, error)

    async def renew(self) -> None:
        """Extend the Job's time to live to LAPSE_SECONDS from now. Raises ApiError."""
        seconds = math.ceil(time.monotonic() - self._finished) + LAPSE_SECONDS
        patch = {"spec": {"ttlSecondsAfterFinished": seconds}}
        await self._cluster.call("PATCH", self._path, patch, max_wait=0)

    async def delete(self) -> None:
        """Delete the Job. If that fails, the Job expires by itself."""
        options = {"kind": "DeleteOptions", "apiVersion": "v1", "propagationPolicy": "Background"}
        with contextlib.suppress(ApiError):
            await self._cluster.call("DELETE", self._path, options, _DELETING_SECONDS)
