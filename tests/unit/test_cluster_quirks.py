"""Behaviours of some Kubernetes clusters that the system tests' cluster doesn't have."""

import pytest

from groningen.errors import MeasurementError
from groningen.services.executor.drivers.kubernetes.canary import require_size
from groningen.services.executor.drivers.kubernetes.pod_state import PodState
from groningen.services.executor.drivers.kubernetes.usage import _counters_in
from groningen.v1.container_pb2 import Resources


def test_a_containers_child_cgroups_and_its_monitor_are_not_added_to_it():
    sizes = {"/crio-ab.scope": 100, "/crio-ab.scope/container": 99, "/crio-conmon-ab.scope": 2}
    page = "\n".join(
        f'container_memory_working_set_bytes{{id="{k}"}} {v}' for k, v in sizes.items()
    )
    assert _counters_in(page) == {"container_memory_working_set_bytes": 100}


def test_a_canary_that_was_resized_on_admission_is_not_measured():
    app = {"name": "app", "resources": {"requests": {"cpu": "1", "memory": "512Mi"}}}
    state = PodState({"spec": {"containers": [app]}}, "app")
    require_size(state, Resources(cpu_request_millicores=1000))
    with pytest.raises(MeasurementError, match="from 250 to 1,000"):
        require_size(state, Resources(cpu_request_millicores=250))
