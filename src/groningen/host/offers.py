"""Detects the host's CPUs, memory and attributes, as defaults for what an executor offers."""

import platform
import re
import socket
from pathlib import Path

from groningen.processes import limits
from groningen.rpc.service_context import Offer
from groningen.sizes import GIB
from groningen.v1.fleet_pb2 import HostOffer


def detect_offer(offer: Offer, executor: str) -> HostOffer:
    cpu_count, memory_bytes = limits.cpu_count(), limits.total_memory_bytes()
    cpu_count = min(cpu_count, len(offer.isolation.cores) or cpu_count)
    model = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    attributes = {
        "host": socket.gethostname(),
        "cpu_model": model[1] if model else platform.machine(),
        "size": f"{cpu_count} CPUs, {memory_bytes / GIB:.0f} GB",
    }
    whole = HostOffer(cpu_count=cpu_count, memory_bytes=memory_bytes, attributes=attributes)
    whole.MergeFrom(offer.host)
    whole.attributes["executor"] = executor
    return whole
