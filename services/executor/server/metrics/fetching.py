"""Makes HTTP GET requests with limits on time and size, and errors that show no credentials."""

from collections.abc import Mapping

import aiohttp

from groningen.errors import MeasurementError
from groningen.services.executor.server.metrics.common import Answer, without_secrets

_MAX_MEGABYTES = 16


async def fetch(
    http: aiohttp.ClientSession,
    url: str,
    accept: str,
    timeout_seconds: float,
    parameters: Mapping[str, str] | None = None,
) -> Answer:
    """Fetch a URL, and return the answer whatever its status. Raises MeasurementError if none."""
    try:
        async with http.get(
            url,
            params=parameters,
            headers={"Accept": accept},
            timeout=aiohttp.ClientTimeout(total=timeout_seconds),
            raise_for_status=False,
        ) as response:
            body = bytearray()
            async for chunk in response.content.iter_any():
                body += chunk
                if len(body) > _MAX_MEGABYTES << 20:
                    raise MeasurementError(
                        f"{without_secrets(url)} sends more than {_MAX_MEGABYTES} MB"
                    )
            return Answer(response.status, body.decode("utf-8-sig", errors="replace"))
    except TimeoutError:
        cause = f"no answer within {timeout_seconds:g} s"
    except (aiohttp.ClientError, OSError, ValueError) as error:
        cause = _cause(error)
    # Not chained, since some of aiohttp's errors quote the whole URL.
    raise MeasurementError(f"can't read {without_secrets(url)}: {cause}")


def _cause(error: Exception) -> str:
    if isinstance(error, aiohttp.ClientConnectorError):
        is_refused = isinstance(error.os_error, ConnectionRefusedError)
        return "the connection was refused" if is_refused else str(error)
    if isinstance(error, aiohttp.TooManyRedirects):
        return "it redirects too often"
    if isinstance(error, aiohttp.ClientResponseError):
        return "its answer isn't HTTP"
    if isinstance(error, ValueError | aiohttp.NonHttpUrlClientError):
        return "it isn't a valid HTTP URL"
    return "the connection broke"
