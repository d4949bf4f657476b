"""The test cluster provides what the other system tests rely on."""

import json
import re

import pytest

from tests.system.harness.commands import FixtureError, run, wait_for


def start_pod(cluster, namespace, name, image, *command):
    container = {
        "name": name,
        "image": image,
        "command": command,
        "resources": {"requests": {"cpu": "10m"}, "limits": {"cpu": "250m", "memory": "200Mi"}},
    }
    pod = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"containers": [container], "terminationGracePeriodSeconds": 0},
    }
    cluster.kubectl("create", "--filename=-", input=json.dumps(pod))
    cluster.kubectl(
        "wait", "-n", namespace, f"pod/{name}", "--for=condition=Ready", "--timeout=60s"
    )


def test_a_jvm_with_no_shell_runs_and_is_measured(cluster):
    namespace = cluster.namespace()
    start_pod(cluster, namespace, "job", "localhost/jre:17", "java", "Job", "8", "500", "sleep")

    def is_measured():
        text = cluster.kubectl("get", "--raw=/api/v1/nodes/node1/proxy/metrics/cadvisor")
        ours = rf'^container_(\w+){{container="job".*namespace="{namespace}".*}} (\S+)'
        values = dict(re.findall(ours, text, re.MULTILINE))
        rising = ("cpu_usage_seconds_total", "cpu_cfs_periods_total", "memory_working_set_bytes")
        # On a busy host the pod may never get its whole quota, and so never be throttled.
        return "cpu_cfs_throttled_periods_total" in values and all(
            float(values.get(name, 0)) > 0 for name in rising
        )

    wait_for("the pod's usage", is_measured, 30)
    with pytest.raises(FixtureError, match="not found"):
        cluster.kubectl("exec", "-n", namespace, "job", "--", "sh", "-c", "true")
    cluster.kubectl("delete", "-n", namespace, "pod/job")


def test_a_service_account_has_only_its_own_rights(cluster):
    kubeconfig = cluster.kubeconfig_for(cluster.namespace(), "default")

    with pytest.raises(FixtureError, match=r'serviceaccount:test-\w+:default" cannot list'):
        run("kubectl", f"--kubeconfig={kubeconfig}", "get", "pods")
