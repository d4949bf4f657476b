"""Runs services in this process. `tune`, `demo` and `serve` differ only in where they listen."""

from groningen.host.embedded import embedded_services
from groningen.host.shared import Hosting, shared_services
from groningen.host.startup import Hosted

__all__ = ["Hosted", "Hosting", "embedded_services", "shared_services"]
