"""The Kubernetes driver by itself, on a real kubelet."""

import asyncio
import functools
import json
import re

import pytest

from groningen.delivery.pods import change_of, form_of, with_flags
from groningen.errors import InputError, MeasurementError
from groningen.formatting.pasting import patch_file
from groningen.gclog import LogParser
from groningen.hotspot.probing.console_output import ConsoleOutput
from groningen.services.executor.drivers.interface import RefusedError
from groningen.services.executor.drivers.kubernetes import owner
from groningen.services.executor.drivers.kubernetes.driver import KubernetesDriver
from groningen.v1 import trial_pb2 as pb
from groningen.v1.executor_pb2 import DryRunRequest
from groningen.v1.jvm_pb2 import ExperimentArgs
from tests.support.canaries import get
from tests.support.driver_contract import FLAGS, PROFILE, DriverContract, Rig
from tests.support.namespaces import Namespace
from tests.support.waiting import eventually
from tests.support.workloads import (
    PORT,
    jvm_container,
    scripted_container,
    service,
    sidecar,
    workload,
)


class PodRig(Rig):
    def get(self, path):
        self.address = self.address or next(
            (each["status"].get("podIP") for each in self.space.canaries()), None
        )
        return self.address and get(PORT, path, self.address)

    def flags(self):
        self.address = None
        return super().flags()

    def is_ours_gone(self):
        return not self.space.canaries()


@pytest.fixture
def space(cluster, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(cluster.kubeconfig))
    return Namespace(cluster)


@pytest.fixture
async def rig_of(space, tmp_path):
    rigs, work = [], tmp_path / "work"
    work.mkdir()

    def make_driver(namespaces):
        return KubernetesDriver(work, "executor-a", namespaces and [e.name for e in namespaces])

    def make(*manifests, **sections):
        if manifests:
            space.apply(*manifests)
        rigs.append(PodRig(make_driver, space.config(**sections), PORT, work))
        rigs[-1].space, rigs[-1].address = space, None
        return rigs[-1]

    yield make
    for each in rigs:
        await each.driver.close()


@pytest.fixture
async def rig(rig_of):
    return rig_of(workload([sidecar(), jvm_container()], replicas=0))


class TestContract(DriverContract):
    pass


def named(kind, name, **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}} | fields


async def test_closing_during_a_dry_run_leaves_no_pod(rig):
    request = DryRunRequest(profile=PROFILE, args=ExperimentArgs(flags=FLAGS), config=rig.config)
    dry_run = asyncio.create_task(rig.driver.dry_run(request))

    async def has_a_pod():
        """It blocks, so that the dry run can't get ahead between the look and the closing."""
        return dry_run.done() or rig.space.canaries()

    await eventually(has_a_pod)
    await rig.driver.close()
    await asyncio.wait([dry_run])
    assert all("deletionTimestamp" in each["metadata"] for each in rig.space.canaries())


async def ending_of(subject):
    await eventually(lambda: subject.wait(0.1))
    await subject.restore()
    subject.discard()
    return subject.collect()


async def test_what_would_go_wrong_is_named_before_any_pod_is_made(
    space, rig_of, monkeypatch, tmp_path
):
    async def refuses(words, *manifests, **sections):
        rig = rig_of(*manifests, **sections)
        with pytest.raises(InputError, match=re.escape(words)):
            await rig.driver.check(rig.config)

    await refuses("there is no Deployment shop")
    await refuses(
        "no container looks like a JVM", workload([sidecar() | {"image": "a"}], replicas=0)
    )
    two = workload([jvm_container(), jvm_container(name="worker")], replicas=0)
    await refuses("app and worker each look like a JVM by their", two)
    await refuses("no Service selects", kubernetes={"container": "app", "join_traffic": True})
    await refuses("no Metrics API", kubernetes={"container": "app", "usage_source": 2})
    await refuses("Expected object with name elsewhere", kubernetes={"context": "elsewhere"})

    space.kubectl("create", "role", "reader", "--verb=get,list,watch", "--resource=pods,services")
    account = f"--serviceaccount={space.name}:default"
    space.kubectl("create", "rolebinding", "reader", "--role=reader", account)
    limited = space.cluster.kubeconfig_for(space.name, "default")
    monkeypatch.setenv("KUBECONFIG", str(limited))
    await refuses("may not get deployments, create pods, delete pods, get pods/log")

    # Nothing listens on that port in the sandbox.
    (tmp_path / "down").write_text(limited.read_text().replace(":6443", ":6444"))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "down"))
    await refuses("can't be reached")
    assert space.get("pods")["items"] == []


async def test_a_canary_that_outgrows_its_container_is_out_of_memory(rig):
    flags = ["-Xmx256m", "-Xms256m", "-XX:+AlwaysPreTouch"]
    small = {"memory_request_bytes": 96 << 20, "memory_limit_bytes": 96 << 20}
    execution = await ending_of(await rig.start(flags, resources=small))
    assert execution.runs[0].ending == pb.RUN_ENDING_OUT_OF_MEMORY
    assert "OOMKilled" in execution.runs[0].detail
    await rig.assert_restored()


async def test_what_the_cluster_does_to_a_canary_is_no_fault_of_its_flags(space, rig, rig_of):
    subject = await rig.serving()
    name = space.canaries()[0]["metadata"]["name"]
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    path = f"/api/v1/namespaces/{space.name}/pods/{name}/eviction"
    space.kubectl("create", "--raw", path, "-f", "-", input=json.dumps(eviction))
    execution = await ending_of(subject)
    assert (execution.ending, "Eviction" in execution.detail) == (pb.ENDING_LOST, True)

    for manifest, words in [
        (workload([jvm_container(image="localhost/absent:1")], replicas=0), "ErrImageNeverPull"),
        (workload(replicas=0, nodeSelector={"disk": "none"}), "can't be scheduled"),
        (named("ResourceQuota", "none", spec={"hard": {"pods": "0"}}), "quota"),
    ]:
        other = rig_of(manifest, kubernetes={"start_timeout": {"seconds": 5}})
        with pytest.raises(MeasurementError, match=words) as caught:
            await other.start()
        assert not isinstance(caught.value, RefusedError)
    await rig.assert_restored()


async def test_a_sidecar_that_is_down_is_no_fault_of_its_flags(rig_of):
    broken = sidecar() | {"command": ["false"]}
    rig = rig_of(workload([broken, jvm_container()], replicas=0))
    subject = await rig.start()
    await eventually(
        lambda: asyncio.to_thread(lambda: '"exitCode": 1' in json.dumps(rig.space.canaries()))
    )
    await subject.restore()
    subject.discard()
    execution = subject.collect()
    assert (execution.ending, "proxy isn't running" in execution.detail) == (pb.ENDING_LOST, True)


def assert_stops_no_drain(space, canary):
    node = canary["spec"]["nodeName"]
    options = ["--dry-run=server", "--pod-selector=groningen/canary", "--delete-emptydir-data"]
    drained = space.kubectl("drain", node, *options)
    assert canary["metadata"]["name"] in drained


async def test_a_canary_fits_beside_pods_that_keep_apart_and_stops_no_drain(space, rig_of):
    term = {"labelSelector": {"matchLabels": {"tier": "web"}}}
    term["topologyKey"] = "kubernetes.io/hostname"
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    container = jvm_container(ports=[{"containerPort": PORT, "hostPort": 28080}])
    limits = {"selector": {"matchLabels": {"app": "shop"}}, "maxUnavailable": 1}
    budget = named("PodDisruptionBudget", "shop", apiVersion="policy/v1", spec=limits)
    deployment = workload([container], affinity=apart)
    rig = rig_of(deployment, budget, kubernetes={"start_timeout": {"seconds": 30}})
    space.roll_out()
    subject = await rig.serving()
    (canary,) = space.canaries()
    assert "app" not in canary["metadata"]["labels"]
    space.kubectl("wait", "pdb/shop", "--for=jsonpath={.status.currentHealthy}=1")
    assert_stops_no_drain(space, canary)
    await subject.release(True)
    subject.discard()
    assert space.get("jobs")["items"] == []
    space.kubectl("delete", "deployment/shop")


@pytest.mark.parametrize(("own", "expected"), [(-5, -5), (5, 0)])
async def test_a_canary_never_outranks_its_workload(space, rig_of, own, expected):
    rank = named("PriorityClass", space.name, apiVersion="scheduling.k8s.io/v1", value=own)
    subject = await rig_of(rank, workload(replicas=0, priorityClassName=space.name)).start()
    assert space.canaries()[0]["spec"]["priority"] == expected
    await subject.release(True)
    subject.discard()


async def test_a_log_is_whole_through_rotation_restarts_and_the_api_servers(space, rig):
    def log_of(number):
        parser = LogParser()
        parser.feed(subject.gc_log(number).read_bytes())
        parser.finish()
        return parser.summary()

    async def has_logged(size):
        await asyncio.to_thread(get, PORT, "/churn", rig.address)
        return subject.gc_log(1).stat().st_size >= size

    subject = await rig.serving([*FLAGS, "-Xmn1m"])
    # The kubelet rotates a log at 1 MB. Each step has its own patience, so a busy host has time.
    for sixteenths in range(1, 33):
        await eventually(functools.partial(has_logged, sixteenths << 16))
    name = space.canaries()[0]["metadata"]["name"]

    async def has_just_rotated():
        await asyncio.to_thread(get, PORT, "/churn", rig.address)
        current = await asyncio.to_thread(space.kubectl, "logs", name, "-c", "app")
        return "Using" not in current and len(current) < 400_000

    # What is rotated away while the API server is down is lost, so no rotation may be due.
    await eventually(has_just_rotated)
    restarting = asyncio.create_task(asyncio.to_thread(space.cluster.restart_api_server))
    count = log_of(1).pause_count
    while not restarting.done():
        await asyncio.to_thread(get, PORT, "/work", rig.address)
        await asyncio.sleep(0.2)
    rig.get("/exit")

    async def has_restarted():
        return len(subject.observe().runs) == 2 and subject.observe().restart_count == 1

    await eventually(has_restarted)
    first = log_of(1)
    assert first.pause_count > count
    assert (first.run_count, first.missing_collection_count, first.unparsed_line_count) == (1, 0, 0)
    await subject.restore()
    subject.discard()


async def test_a_statefulsets_canary_gets_no_disk_stops_no_drain_and_lapses_unattended(
    space, rig_of, monkeypatch
):
    monkeypatch.setattr(owner, "LAPSE_SECONDS", 5)

    def claim(name, mode):
        spec = {"accessModes": [mode], "resources": {"requests": {"storage": "1Mi"}}}
        return named("PersistentVolumeClaim", name, spec=spec)

    mounts = [{"name": name, "mountPath": f"/{name}"} for name in ("data", "cache")]
    stateful = workload(
        [jvm_container(volumeMounts=mounts)],
        "StatefulSet",
        replicas=0,
        spec={"volumeClaimTemplates": [claim("data", "ReadWriteOnce")]},
        volumes=[{"name": "cache", "persistentVolumeClaim": {"claimName": "cache"}}],
    )
    manifests = [stateful, claim("cache", "ReadWriteOnce"), service()]
    rig = rig_of(*manifests, kind="statefulset", kubernetes={"join_traffic": True})
    subject = await rig.serving()
    address = space.get("service", "shop")["spec"]["clusterIP"]
    await eventually(
        lambda: asyncio.to_thread(lambda: FLAGS[0] in (get(PORT, "/flags", address) or ""))
    )
    (pod,) = space.canaries()
    assert [each["kind"] for each in pod["metadata"]["ownerReferences"]] == ["Job"]
    assert "persistentVolumeClaim" not in json.dumps(pod["spec"])
    assert_stops_no_drain(space, pod)

    def has_outlived_its_first_term():
        return space.get("jobs")["items"][0]["spec"]["ttlSecondsAfterFinished"] > 11

    await eventually(lambda: asyncio.to_thread(has_outlived_its_first_term))
    assert not await subject.wait(0)
    monkeypatch.setattr(owner.Owner, "renew", lambda _: asyncio.sleep(0))
    await eventually(lambda: asyncio.to_thread(lambda: not space.canaries()))
    await subject.restore()
    subject.discard()


OWN = "-Dpassword=hunter22"
SECRET = named("Secret", "options", stringData={"_JAVA_OPTIONS": OWN})
QUIET = "exec {java} 2>/dev/null"
WITH_OPTIONS = "localhost/jre-options:17"
FROM_SECRET = {"secretKeyRef": {"name": "options", "key": "_JAVA_OPTIONS"}}


async def probed(rig):
    """Return the flags that a probe's JVM has, and its execution."""
    subject = await rig.serving([], profile=None)
    flags = rig.flags()
    await subject.release(True)
    subject.discard()
    return flags, subject.collect()


async def test_the_options_of_an_image_or_a_start_script_are_never_hidden(rig_of, monkeypatch):
    logged, take = [], ConsoleOutput.take
    monkeypatch.setattr(
        ConsoleOutput, "take", lambda own, new: (logged.extend(new), take(own, new))
    )
    quiet = scripted_container(QUIET, image=WITH_OPTIONS)
    rig = rig_of(workload([quiet], replicas=0))
    with pytest.raises(RefusedError, match=r"has _JAVA_OPTIONS from its image.*under `env`"):
        await rig.start([], profile=None)
    assert logged
    assert b"-Da=1" not in b" ".join(logged)

    adding = scripted_container('export _JAVA_OPTIONS="-Dx=y $_JAVA_OPTIONS"; exec {java}')
    flags, execution = await probed(rig_of(workload([adding], replicas=0)))
    assert flags.count("-Dx=y") == 1
    assert execution.runs[0].profile.container.options_prefix == ""


@pytest.mark.parametrize(
    ("container", "words"),
    [
        (jvm_container(), "Cannot reserve"),
        (jvm_container(envFrom=[{"secretRef": {"name": "options"}}]), "ran out of direct memory"),
    ],
)
async def test_a_thread_that_dies_for_lack_of_direct_memory_is_seen(rig_of, container, words):
    rig = rig_of(SECRET, workload([container], replicas=0))
    subject = await rig.serving()
    rig.get("/exhaust-direct-memory")
    name = rig.space.canaries()[0]["metadata"]["name"]
    await eventually(lambda: asyncio.to_thread(lambda: "Cannot" in rig.space.kubectl("logs", name)))
    await subject.catch_up()
    await subject.release(True)
    subject.discard()
    work = subject.collect().work
    assert words in work.direct_memory_error
    assert list(work.uncaught_exceptions) == ["java.lang.OutOfMemoryError"]
    assert ("Cannot reserve" in str(work)) == ("envFrom" not in container)


@pytest.mark.parametrize(
    ("container", "own"),
    [
        (jvm_container(image=WITH_OPTIONS), {"-Da=1", "-Db=2"}),
        (scripted_container(env=[{"name": "_JAVA_OPTIONS", "valueFrom": FROM_SECRET}]), {OWN}),
        (scripted_container(QUIET, envFrom=[{"secretRef": {"name": "options"}}]), {OWN}),
    ],
)
async def test_canary_and_patch_keep_the_options_that_are_there(
    space, rig_of, tmp_path, container, own
):
    deployment = workload([sidecar(), container], replicas=0)
    rig = rig_of(SECRET, deployment)
    flags, execution = await probed(rig)
    assert own <= set(flags)
    (run,) = execution.runs
    form = form_of(run.profile.container)
    assert form.on_command_line == (container["command"][0] == "java")
    args = ExperimentArgs(flags=FLAGS, resources={"memory_request_bytes": 200 << 20})
    change = change_of(run.profile.container, args, rig.config.kubernetes)
    assert "hunter22" not in f"{execution} {change}"

    (tmp_path / "shop.json").write_text(json.dumps(deployment))
    (tmp_path / "patch.yaml").write_text(patch_file(change))
    patches = [{"path": "patch.yaml", "target": {"kind": "Deployment", "name": "shop"}}]
    kustomization = {"resources": ["shop.json"], "patches": patches}
    (tmp_path / "kustomization.yaml").write_text(json.dumps(kustomization))
    space.kubectl("apply", "-k", str(tmp_path))
    space.kubectl("scale", "deployment/shop", "--replicas=1")
    space.roll_out()
    (pod,) = space.get("pods")["items"]
    assert {*own, *FLAGS} <= set(get(PORT, "/flags", pod["status"]["podIP"]).split())
    (patched,) = (each for each in pod["spec"]["containers"] if each["name"] == "app")
    for field in ("command", "env"):
        assert patched.get(field) == with_flags(container, form, FLAGS).get(field)
    assert "200Mi" in json.dumps(pod["spec"])
    space.kubectl("delete", "deployment/shop")
