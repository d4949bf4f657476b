"""Calls one cluster's API with plain JSON, as typed models would drop a template's newer fields."""

import asyncio
import contextlib
import importlib
import json
import os
import ssl
import time
from collections.abc import AsyncGenerator, AsyncIterator
from http import HTTPStatus
from pathlib import Path
from typing import Any, Self

import aiohttp

from groningen.errors import GroningenError, InputError

Json = dict[str, Any]

_PAGE_SIZE = 200
_CALL_TIMEOUT = aiohttp.ClientTimeout(total=20, sock_connect=5)
_MAX_PAUSE_SECONDS = 5
_MESSAGE_LENGTH = 500
_MERGE_PATCH = "application/merge-patch+json"


class ApiError(GroningenError):
    """A failed call to the Kubernetes API. Its status is 0 if there was no answer."""

    def __init__(self, status: int, message: str, retry_seconds: float = 0) -> None:
        super().__init__(message[:_MESSAGE_LENGTH])
        self.status, self.retry_seconds = status, retry_seconds

    @property
    def is_transient(self) -> bool:
        is_the_servers = self.status >= HTTPStatus.INTERNAL_SERVER_ERROR
        return is_the_servers or self.status in (0, HTTPStatus.TOO_MANY_REQUESTS)


class Cluster:
    def __init__(self, library: Any, configuration: Any, context: str) -> None:
        self._library = library
        self._context = context
        self._client = library.client.ApiClient(configuration)

    @classmethod
    async def open(cls, context: str) -> Self:
        """Load the credentials of a kubeconfig context, and return a client. Raises InputError."""
        # It takes a second to import.
        library = await asyncio.to_thread(importlib.import_module, "kubernetes.aio")
        configuration = library.client.Configuration()
        # Each canary holds two connections open.
        configuration.connection_pool_maxsize = 0
        # As kubectl does. Python 3.13 would refuse the authority of an older EKS cluster.
        configuration.disable_strict_ssl_verification = True
        # Keep the context's name, as the kubeconfig's current context may change later.
        context = await _load_credentials(library, configuration, context)
        try:
            return cls(library, configuration, context)
        except OSError as error:
            raise InputError(f"the kubeconfig's certificates can't be used: {error}") from None

    async def close(self) -> None:
        await self._client.close()

    async def call(
        self, method: str, path: str, body: Json | None = None, max_wait: float = 30, **query: Any
    ) -> Json:
        """Call the API, retrying for `max_wait` seconds if it is down or busy. Raises ApiError."""
        deadline, pause = time.monotonic() + max_wait, 0.2
        while True:
            try:
                async with self._answer(method, path, body, query, _CALL_TIMEOUT) as response:
                    answer: Json = json.loads(await response.read())
                    return answer
            except ApiError as error:
                pause = max(error.retry_seconds, min(2 * pause, _MAX_PAUSE_SECONDS))
                if not error.is_transient or time.monotonic() + pause > deadline:
                    raise
            await asyncio.sleep(pause)

    async def create(self, path: str, manifest: Json) -> Json | None:
        """Create a uniquely named object. Return None if it exists already, as after a retry."""
        try:
            return await self.call("POST", path, manifest)
        except ApiError as error:
            if "already exists" not in str(error):
                raise
            return None

    async def items(self, path: str, max_wait: float = 30, **query: Any) -> list[Json]:
        """Return the items on all pages of a list, starting over once if the list expires."""
        found: list[Json] = []
        token, may_restart = "", True
        while True:
            paging = {"limit": _PAGE_SIZE, "continue": token}
            try:
                page = await self.call("GET", path, None, max_wait, **query | paging)
            except ApiError as error:
                if error.status != HTTPStatus.GONE or not may_restart:
                    raise
                found, token, may_restart = [], "", False
                continue
            found += page["items"] or []
            if not (token := page["metadata"].get("continue")):
                return found

    async def lines(
        self, path: str, silence_seconds: float, **query: Any
    ) -> AsyncGenerator[list[bytes], None]:
        """Stream a response as batches of whole lines. Raises ApiError if it fails or stalls."""
        timeout = aiohttp.ClientTimeout(sock_connect=5, sock_read=silence_seconds)
        async with self._answer("GET", path, None, query, timeout) as response:
            unfinished = b""
            async for chunk in response.content.iter_any():
                *whole, unfinished = (unfinished + chunk).split(b"\n")
                unfinished = unfinished[: 4 << 20]
                yield whole

    @contextlib.asynccontextmanager
    async def _answer(
        self, method: str, path: str, body: Json | None, query: Json, timeout: aiohttp.ClientTimeout
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        try:
            response = await self._send(method, path, body, query, timeout)
            if response.status == HTTPStatus.UNAUTHORIZED or await _is_anonymous(response):
                # A credential plugin's token lasts minutes, and the client doesn't renew it.
                response.release()
                await _load_credentials(self._library, self._client.configuration, self._context)
                response = await self._send(method, path, body, query, timeout)
            async with response:
                if not response.ok:
                    raise await _refusal(response)
                yield response
        except (aiohttp.ClientError, TimeoutError, json.JSONDecodeError, ssl.SSLError) as error:
            cause = getattr(error, "os_error", None) or str(error) or "it timed out"
            host = self._client.configuration.host
            raise ApiError(0, f"the cluster at {host} can't be reached: {cause}") from None

    async def _send(
        self, method: str, path: str, body: Json | None, query: Json, timeout: aiohttp.ClientTimeout
    ) -> aiohttp.ClientResponse:
        request = await self._client.param_serialize(
            method,
            path,
            query_params=[(name, value) for name, value in query.items() if value],
            header_params={"Content-Type": _MERGE_PATCH} if method == "PATCH" else {},
            body=body,
            auth_settings=["BearerToken"],
        )
        response: aiohttp.ClientResponse = (await self._client.call_api(*request, timeout)).response
        return response


async def _is_anonymous(response: aiohttp.ClientResponse) -> bool:
    """Return whether a call was refused for having no token, as when a login plugin fails."""
    return response.status == HTTPStatus.FORBIDDEN and b"system:anonymous" in await response.read()


async def _refusal(response: aiohttp.ClientResponse) -> ApiError:
    message = f"the cluster answers {response.status} {response.reason}"
    with contextlib.suppress(ValueError, KeyError, TypeError):
        message = json.loads(await response.read())["message"]
    if response.status == HTTPStatus.UNAUTHORIZED:
        message = "the cluster doesn't accept the credentials"
    elif await _is_anonymous(response):
        message = "the kubeconfig gave no credentials; log in, or install its credential plugin"
    wait = response.headers.get("Retry-After", "")
    return ApiError(response.status, message, int(wait) if wait.isdigit() else 0)


async def _load_credentials(library: Any, configuration: Any, context: str) -> str:
    """Load the credentials into the configuration, and return the name of the context used."""
    files = os.environ.get("KUBECONFIG") or str(Path.home() / ".kube/config")
    has_file = any(Path(each).is_file() for each in files.split(os.pathsep))
    is_in_a_pod = "KUBERNETES_SERVICE_HOST" in os.environ
    if not has_file and (context or not is_in_a_pod):
        raise InputError(f"there is no kubeconfig at {files}")
    try:
        if not has_file:
            library.config.load_incluster_config(configuration)
            return ""
        loader = await library.config.load_kube_config(files, context or None, configuration, False)
        return str(loader.current_context["name"])
    except library.config.ConfigException as error:
        raise InputError(f"the cluster's credentials can't be loaded: {error}") from None
    except Exception as error:
        # The parser's message may quote a line with a token.
        raise InputError(f"the kubeconfig {files} can't be read ({type(error).__name__})") from None
