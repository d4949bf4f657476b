"""Clients of the Control API. Their methods raise the errors of `groningen.errors`."""

from groningen.client.asynchronous import AsyncClient
from groningen.client.blocking import Client
from groningen.rpc.channels import Tls

__all__ = ["AsyncClient", "Client", "Tls"]
